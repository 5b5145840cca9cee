"""Our networks against transformers'. `make peers` runs these, and nothing here may skip."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from skimage import data

from partgraph.core.networks.dinov2 import Dinov2
from partgraph.core.networks.owlvit import SIDE
from partgraph.data import weights


def pretrained(kind, checkpoint, **options):
    return kind.from_pretrained(checkpoint.repository, revision=checkpoint.revision, **options)


@pytest.fixture(scope="module")
def their_dinov2():
    return pretrained(transformers.AutoModel, weights.DINOV2, attn_implementation="eager")


@pytest.fixture(scope="module")
def their_owlvit():
    return pretrained(transformers.OwlViTForObjectDetection, weights.OWLVIT)


def normalised(pixels, mean, deviation):
    return torch.tensor((pixels / 255 - mean) / deviation).permute(2, 0, 1)[None].float()


@pytest.mark.parametrize(("height", "width"), [(140, 238), (560, 84)])
@torch.no_grad()
def test_dinov2_gives_the_same_tokens_and_attention(their_dinov2, height, width):
    pixels = np.asarray(Image.fromarray(data.chelsea()).resize((width, height)))
    batch = normalised(pixels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    expected = their_dinov2(batch, output_attentions=True)
    first = 1 + their_dinov2.config.num_register_tokens
    heads = expected.attentions[-1][0, :, 0, first:].numpy()

    tokens, attention = Dinov2(weights.read_checkpoint())(pixels)

    assert np.abs(tokens.reshape(-1, 384) - expected[0][0, first:].numpy()).max() < 1e-3
    relative = (heads / heads.mean(axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(attention.ravel(), relative, rtol=1e-3)


@pytest.mark.parametrize("photograph", [data.astronaut, data.coffee])
@torch.no_grad()
def test_owlvit_gives_the_same_boxes_embeddings_and_logits(their_owlvit, photograph):
    pixels = np.asarray(Image.fromarray(photograph()).resize((SIDE, SIDE)))
    constants = transformers.image_utils
    batch = normalised(pixels, constants.OPENAI_CLIP_MEAN, constants.OPENAI_CLIP_STD)
    grid = their_owlvit.image_embedder(batch)[0]
    features = grid.flatten(1, 2)
    centres, sizes = np.hsplit(their_owlvit.box_predictor(features, grid)[0].numpy(), 2)
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)

    boxes, embeddings, shifts, scales = weights.load_proposer()(pixels)

    queries = embeddings[::50]
    logits, expected = their_owlvit.class_predictor(features, torch.tensor(queries)[None])
    assert np.abs(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) - corners).max() < 1e-3
    assert np.abs(embeddings - expected[0].numpy()).max() < 1e-3
    ours = (embeddings @ queries.T + shifts[:, None]) * scales[:, None]
    np.testing.assert_allclose(ours, logits[0].numpy(), rtol=1e-3, atol=1e-2)
