"""Our networks against transformers'. `make peers` runs these, and nothing here may skip."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from skimage import data

from partgraph.core.networks import prompts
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


def their_sam(height, width):
    """The publisher's sizes are for 1,024 pixels. Prompts are then given as shares of a side."""
    model = pretrained(transformers.Sam2Model, weights.SAM)
    model.backbone_feature_sizes = [(height // n, width // n) for n in (4, 8, 16)]
    model.prompt_encoder.mask_input_size = model.backbone_feature_sizes[0]
    model.prompt_encoder.image_embedding_size = model.backbone_feature_sizes[2]
    model.prompt_encoder.input_image_size = 1
    model.mask_decoder.dynamic_multimask_via_stability = False
    return model


@pytest.mark.parametrize(("height", "width"), [(512, 512), (160, 288)])
@torch.no_grad()
def test_sam_gives_the_same_features_masks_and_qualities(height, width):
    pixels = np.asarray(Image.fromarray(data.coffee()).resize((width, height)))
    theirs, ours = their_sam(height, width), weights.load_segmenter()
    batch = normalised(pixels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    features = theirs.get_image_embeddings(batch)

    encoding = ours.encode(pixels)

    for level, expected in zip(vars(encoding).values(), features, strict=True):
        assert np.abs(level - expected[0].permute(1, 2, 0).numpy()).max() < 1e-3
    points = np.array([[0.28, 0.04], [0.69, 0.77], [0.5, 0.6], [0.5, 0.35]])
    labels = [prompts.TOP_LEFT, prompts.BOTTOM_RIGHT, prompts.ON, prompts.OFF]
    shifted = torch.tensor(points - 0.5).float()[None, None]
    box = {"input_boxes": shifted[:, :, :2].flatten(2)}
    clicks = {"input_points": shifted[:, :, 2:], "input_labels": torch.tensor([[labels[2:]]])}
    earlier = ours.decode(encoding, points[:2], labels[:2])[0][0]
    for rows, prompt, mask in [
        (slice(0, 2), box, None),
        (slice(2, 4), clicks, None),
        (slice(0, 4), box | clicks, earlier),
    ]:
        given = prompt | ({} if mask is None else {"input_masks": torch.tensor(mask)[None, None]})
        answers = [
            theirs(image_embeddings=features, multimask_output=several, **given)
            for several in (False, True)
        ]
        logits, quality = ours.decode(encoding, points[rows], labels[rows], mask)
        assert np.abs(logits - np.vstack([one.pred_masks[0, 0] for one in answers])).max() < 1e-2
        assert np.abs(quality - np.hstack([one.iou_scores[0, 0] for one in answers])).max() < 1e-3


def test_the_larger_dinov2_gives_the_same_tokens():
    theirs = pretrained(transformers.AutoModel, weights.DINOV2_BASE)
    pixels = np.asarray(Image.fromarray(data.chelsea()).resize((168, 126)))
    expected = theirs(normalised(pixels, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))[0]
    tokens, _ = weights.load_large_network()(pixels)
    assert np.abs(tokens.reshape(-1, 768) - expected[0, 5:].detach().numpy()).max() < 2e-3
