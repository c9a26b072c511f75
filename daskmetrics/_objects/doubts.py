"""Noticing that the objects of a segmentation may not be those that were meant."""

from collections import defaultdict

from daskmetrics._core.degenerate import Ambiguous
from daskmetrics._core.labels import Vocabulary
from daskmetrics._core.schema import BY
from daskmetrics._groups.sources import stack_axis
from daskmetrics._io.images.masks import has_more_pieces, images
from daskmetrics._io.source import titled
from daskmetrics._objects.matching import Objects
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.label_lists import parse_labels

_MOST_PIECES = 8  # of a lone object, which others may hide in part


def doubt_objects(inputs: Inputs, clustering: str, objects: Objects) -> Ambiguous | None:
    """Why the objects may not be those that were meant, if there is a reason."""
    view, rules = inputs.view(clustering), inputs.row_filter
    sides = (view.true, rules.ignore_true), (view.pred, rules.ignore_pred)
    for (key, ignored), (n_zero, n_minus_one) in zip(
        sides, objects.doubtful_backgrounds, strict=False
    ):
        # An ignored -1 is void, unless it fills more of the image than the background does.
        if n_minus_one and (-1 not in ignored or 0 < n_zero < n_minus_one):
            return Ambiguous(
                f"{titled(key, inputs.sources[key])} holds -1, so 0 may be an object and not the "
                "background. Pass background=-1 or background=0, in evaluate as an option of the "
                "metric. If -1 marks void, ignore that label too."
            )
    for (key, _), names in zip(sides, objects.labels, strict=True):
        if _holds_a_mask(inputs, key, names, bool(objects.doubtful_backgrounds)):
            return Ambiguous(
                f"{titled(key, inputs.sources[key])} has an image with one label in "
                "several pieces, which looks like a binary mask. Give each object a label of its "
                "own, as scipy.ndimage.label(mask)[0] does. If those are pieces of one object, "
                "give it the label 2."
            )
    return None


def _holds_a_mask(inputs: Inputs, key: str, names: Vocabulary, usual_background: bool) -> bool:
    restart, groups = inputs.objects_restart, inputs.sources.get(BY)
    if len(names) > 1 and not restart:
        return False
    by_group = defaultdict(list)
    for name in names.tolist():
        group, _, label = name.rpartition("/") if restart else ("", "", name)
        by_group[group].append(label)
    lone = {group: own[0] for group, own in by_group.items() if len(own) == 1}
    all_alike = len(lone) == len(by_group) and len(set(lone.values())) == 1
    if not inputs.are_images:  # flattened, so only a mask's own values tell
        return all_alike and str(next(iter(lone.values()))) in ("True", "255", "65535")
    found = images(inputs.sources[key], stack_axis(groups) if groups and restart else None)
    for group, name in lone.items():
        label = parse_labels(name, "labels")
        if (2 in label and usual_background) or not (group in found or all_alike):
            continue
        # Beside labelled images, a lone 1 is more likely the first object than a mask's value.
        is_mask_value = bool({255, 65535} & {*label}) or (1 in label and len(lone) == len(by_group))
        most = 1 if is_mask_value else _MOST_PIECES
        if has_more_pieces(*(found.get(group) or found[""]), label, most):
            return True
        if group not in found:  # the groups are no images, so that was all of it
            break
    return False
