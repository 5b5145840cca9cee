"""The tuning of detection. A model stores its own, so that a new default does not change it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RegionSettings:
    """How regions of high objectness become instances.

    Attributes:
        background_cost: Added to the unary penalty of a tile whose objectness is 0.
        min_relative_score: A region is a candidate if its objectness reaches this share of the
            image's highest.
        min_objectness: Below this, a region is matched only when the image has no better one.
        outline_level: An outline's height on the map, from the background (0) to the peak (1).
        core_level: The height at which instances that touch come apart.
        parts_share: The share of the parts' box in the final one; the rest is the outline's. The
            parts tell neighbours apart, and the outline follows changes of viewpoint.
        min_tiles: An object under this many tiles across has too few for its parts, and needs a
            second look.
        max_looks: Second looks at one image. Each takes about a quarter of the first look's time.
        look_tiles: The tiles in a second look. Time is in proportion.
        look_context: Its margin, as a share of the box's size: room for a box that was too small.
        turn_gain: The strength that a look at the turned image must add. Less turns weak matches
            by chance.
        part_softness, part_reach: The likeness, and the tiles, over which a neighbour's pull on a
            part falls off. More keeps parts on the object, and draws them in from its ends.
    """

    background_cost: float = 0.25
    min_relative_score: float = 0.65
    min_objectness: float = 0.55
    outline_level: float = 0.62
    core_level: float = 0.85
    parts_share: float = 0.3
    min_tiles: float = 9.0
    max_looks: int = 4
    look_tiles: int = 256
    look_context: float = 0.3
    turn_gain: float = 0.08
    part_softness: float = 0.1
    part_reach: float = 0.8


@dataclass(frozen=True)
class AlignmentSettings:
    """How an object's tiles are aligned with the example's, to place points.

    Attributes:
        temperature: Of the transport plan, in cosine similarity. More averages over more tiles.
        reaches: How far a tile may move in each round, in radii of the object.
        balance: From 0 to 1, how strictly the plan covers both objects. Less allows for parts that
            one lacks.
        bend, stiffness: The warp's length scale in radii, and its resistance to bending.
        start: The first guess lies this far from the two regions' extents (0) to the parts'
            transform (1).
        shown_margin: A tile goes from missing to shown as it comes this near to being some tile's
            best match.
        min_shown: A point is hidden where less than this share of the tiles round it is shown.
        unseen_mass: What is left to a tile whose counterpart seems missing, as behind an occluder.
    """

    temperature: float = 0.025
    reaches: tuple[float, ...] = (0.4, 0.3, 0.25)
    balance: float = 0.88
    bend: float = 0.55
    stiffness: float = 0.01
    start: float = 0.7
    shown_margin: float = 0.08
    min_shown: float = 0.7
    unseen_mass: float = 0.3


@dataclass(frozen=True)
class PointSettings:
    """How points are placed on a second look. Lengths are in longer sides of the object.

    Attributes:
        glance_tiles, look_tiles: In the look that finds the pose, and in the upright one. Time is
            in proportion.
        context: The margin of both: room for a box that was too small.
        pose_stiffness: The heat that an anchor loses for the square of its distance from where a
            pose puts it. Less allows for other postures, and finds the angle less exactly.
        turn_cost: What a turned pose must gain, so that round objects stay upright.
        mirror_distances, mirror_costs: What a mirrored pose must gain, by how far it moves the
            anchors. One that hardly moves them is mostly a symmetric object that bends.
        upright_mirror_cost: The most that a mirrored pose must gain if it stands upright, as an
            object that is seen from the side does when it faces the other way.
        mirror_doubt: A mirrored pose that falls short by less in the glance gets a look.
        sharpness: A tile's vote is its heat to this power. Less averages over more tiles.
        reaches: How far from an anchor tiles vote in each round.
        noise: The error of a vote that all tiles agree on.
        cue_weights: In the log odds that a point is right: a constant, its token's likeness to the
            anchor's, the log of its votes' spread, its distance from the mean shape, and the mean
            of that over the object.
        min_score: A point is flagged visible from this score. More flags fewer, and fewer wrongly.
        unseen_likeness, clear_likeness: As shares of the usual. A point under the first is not
            seen, and counts as covered if a quarter of the object's anchors pass the second.
    """

    glance_tiles: int = 144
    look_tiles: int = 320
    context: float = 0.15
    pose_stiffness: float = 5.0
    turn_cost: float = 0.03
    mirror_distances: tuple[float, float] = (0.23, 0.35)
    mirror_costs: tuple[float, float] = (0.6, 0.08)
    upright_mirror_cost: float = 0.2
    mirror_doubt: float = 0.3
    sharpness: float = 3.0
    reaches: tuple[float, ...] = (0.3, 0.2, 0.12, 0.08)
    noise: float = 0.02
    cue_weights: tuple[float, float, float, float, float] = (-16.3, 5.3, -5.6, -4.9, -17.0)
    min_score: float = 0.8
    unseen_likeness: float = 0.62
    clear_likeness: float = 0.7


@dataclass(frozen=True)
class CandidateSettings:
    """How proposals become scored objects.

    Attributes:
        core: The side of a box's centre, whose tokens count twice, as a share of the box's.
        ring: The side of the surroundings that a box is contrasted with, against the box's.
        cue_weights: In objectness, of the network's own, the best among the boxes that agree, the
            log of their number, and the length of the contrast.
        kept_share: Of the proposals, by objectness. Time is in proportion.
        image_share: How much of its image's mean embedding is taken from a candidate's. The mean
            holds the setting, and in a close-up the object too.
        block_weights: Of the blocks of `Candidates.features`. OWL-ViT knows better whether a box
            fits an object, and DINOv2 what the object is.
        sharpness: Of the narrow Gaussian. More tells look-alikes apart, and reaches less far.
        wide_share: Of the wide Gaussian in the kernel.
        objectness_power, max_objectness_gain: A candidate's weight is e to this power times its
            objectness over the marks', up to that gain. More prefers clear objects of any class.
        pooling: From 0 to 1, how far the best class takes the evidence for the others.
        max_overlap: A box that overlaps a better one by more is the same object.
        nested_share, nested_decay: Where one box holds this share of another, the worse one's
            output is multiplied by the decay. It is mostly a part or a group, and seldom an object
            in front.
        group_share: A box that holds two smaller ones apart, each with this share of its output, is
            a group of objects, and decays too. With 0 none is.
        vote_overlap: Boxes that overlap the best one by more are averaged with it.
        vote_power, vote_objectness: A box's weight there is its output to this power, times e to
            this multiple of the network's own objectness. Less averages over poorer boxes.
        part_likeness: Between these mean cosines of a pattern's parts with their best tiles in a
            box, the box goes from a tenth of its output to all. Higher refuses more look-alikes,
            and more small objects.
        pattern_share: Where a class has points, the share of the pattern's box in the final one.
            A box that is drawn round points follows them, and not the object's outline.
        score_power: The odds of a score are the output over the threshold, to this power.
        min_score: Below this, a box is dropped unless it is its image's best.
        min_matched: Below this score a box gets no parts or points, unless it is its image's best.
        max_objects: In one image.
    """

    core: float = 0.6
    ring: float = 1.5
    cue_weights: tuple[float, float, float, float] = (4.0, 14.0, 0.5, 7.0)
    kept_share: float = 0.6
    image_share: float = 0.5
    block_weights: tuple[float, float, float] = (0.55, 0.8, 0.5)
    sharpness: float = 1.0
    wide_share: float = 0.3
    objectness_power: float = 0.15
    max_objectness_gain: float = 2.0
    pooling: float = 0.2
    max_overlap: float = 0.35
    nested_share: float = 0.8
    nested_decay: float = 0.5
    group_share: float = 0.7
    vote_overlap: float = 0.5
    vote_power: float = 6.0
    vote_objectness: float = 12.0
    part_likeness: tuple[float, float] = (0.25, 0.5)
    pattern_share: float = 0.5
    score_power: float = 2.0
    min_score: float = 0.02
    min_matched: float = 0.25
    max_objects: int = 2000


@dataclass(frozen=True)
class NamingSettings:
    """How an object gets its class.

    Attributes:
        sharpness: Of the kernel on mean tokens. More tells look-alikes apart, and reaches less far.
        half_agreement: With this many agreeing keypoints, two objects count half as the same print.
            Less takes a shared border or emblem for one.
        classifier_share: The weight of the classifier's own choice, against a mark's 1. It has
            learned from the folder too, but confuses classes that have one outline.
        temperature: The lead in votes that multiplies a class's odds by e.
        pooling: From the best class's output (0) to the sum of all (1): what the classes share out.
        say: Between these numbers of agreeing keypoints, the namer takes over from the classifier.
            By tokens alone it is no better, and from one mark a class it is worse.
    """

    sharpness: float = 2.0
    half_agreement: float = 14.0
    classifier_share: float = 0.22
    temperature: float = 0.14
    pooling: float = 0.7
    say: tuple[float, float] = (2.0, 6.0)


@dataclass(frozen=True)
class SearchSettings:
    """How one class's patterns are looked for. `Mining` describes the first four.

    Attributes:
        mirror_cost, turn_cost: The quality that a mirrored or turned match must gain, so that
            symmetric objects stay upright.
        candidate_tiles: The tiles in the graph of a candidate, in which the patterns are matched.
            With 0 they are matched in the whole image, and find the objects themselves.
        max_instances: In one whole image.
        max_overlap: Two boxes are one instance if they share this much of the smaller.
    """

    solver: str = "anchored"
    mirror: bool = False
    rotate: bool = False
    zoom: bool = False
    candidate_tiles: int = 0
    mirror_cost: float = 0.02
    turn_cost: float = 0.03
    max_instances: int = 12
    max_overlap: float = 0.5
    regions: RegionSettings = RegionSettings()
    alignment: AlignmentSettings = AlignmentSettings()
