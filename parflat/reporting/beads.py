"""A picture of the lowest state of a polymer, a cluster or a fluid."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import to_rgb
from scipy.spatial.transform import Rotation

from parflat.errors import InputError
from parflat.reporting.figures import COLOURS
from parflat.reporting.subject import Subject

VIEW = Rotation.from_euler("yx", [24, 17], degrees=True)  # along no row of a cubic lattice
LAYERS = 24  # of depth, each drawn over those behind it


def structure(axes: Axes, subject: Subject) -> None:
    best = subject.run.best
    if (beads := subject.run.job.model.beads(best.state)) is None:
        raise InputError(f"show: {subject.label} has no beads to draw")
    points, kinds = beads.positions, sorted(set(beads.kinds))
    points = VIEW.apply(points) if points.shape[1] == 3 else np.pad(points, [(0, 0), (0, 1)])
    depth = (points[:, 2] - points[:, 2].min(initial=np.inf)) / (
        np.ptp(np.r_[points[:, 2], 0]) or 1
    )
    colours = np.array([to_rgb(COLOURS[kinds.index(k) % len(COLOURS)]) for k in beads.kinds])
    colours = colours.reshape(-1, 3) + 0.5 * (depth.max(initial=0) - depth)[:, None] * (
        1 - colours.reshape(-1, 3)
    )
    size, layers = 0.45 if beads.is_chain else 0.95, (LAYERS * depth).astype(int)
    bonds = np.stack([points[:-1, :2], points[1:, :2]], axis=1)
    for layer in np.unique(layers).tolist():
        if beads.is_chain:
            shown = bonds[np.minimum(layers[:-1], layers[1:]) == layer]
            axes.add_collection(LineCollection(list(shown), colors="0.3", zorder=2 * layer + 1))
        discs = EllipseCollection(
            size,
            size,
            0,
            units="xy",
            offsets=points[layers == layer, :2],
            offset_transform=axes.transData,
        )
        discs.set(
            facecolor=colours[layers == layer], edgecolor="0.2", linewidth=0.4, zorder=2 * layer + 2
        )
        axes.add_collection(discs)
    axes.update_datalim(np.r_[points[:, :2] - size, points[:, :2] + size])
    axes.autoscale_view()
    for place, kind in enumerate(kinds if 1 < len(kinds) <= len(COLOURS) else ()):
        axes.plot([], [], "o", color=COLOURS[place], label=kind)
        axes.legend(fontsize=7, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_aspect("equal")
    axes.set_axis_off()
    axes.set_title(f"$E$ = {best.energy:.7g}", fontsize=9)
