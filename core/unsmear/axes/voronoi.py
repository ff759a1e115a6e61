"""The volumes of Voronoi cells inside a box."""

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats

# Above this, a cell has so many corners that counting points in it is far quicker.
_MOST_EXACT_DIMENSIONS = 3
_POINTS_LOG2 = 19


def cell_volumes(centroids: Floats, box: Floats, scales: Floats | None) -> Floats:
    """They sum to the volume of the box, in the events' own units."""
    sides = box[1] - box[0]
    unit = sides.max() if scales is None else scales
    sites, corner = (centroids - box[0]) / unit, sides / unit
    exact = len(sides) <= _MOST_EXACT_DIMENSIONS
    shares = _by_geometry(sites, corner) if exact else _by_counting(sites, corner)
    volumes: Floats = shares / shares.sum() * sides.prod()
    return volumes


def neighbour_distances(sites: Floats) -> Floats:
    """From each site to the nearest other."""
    return np.asarray(scipy.spatial.KDTree(sites).query(sites, k=2)[0])[:, 1]


def _by_geometry(sites: Floats, corner: Floats) -> Floats:
    axes = np.eye(len(corner))
    walls = np.block([[-axes, np.zeros((len(corner), 1))], [axes, -corner[:, None]]])
    nearest = neighbour_distances(sites)
    volumes = []
    for index, site in enumerate(sites):
        others = np.delete(sites, index, axis=0)
        normals = others - site
        bisectors = np.column_stack([normals, -(normals * (others + site)).sum(axis=1) / 2])
        # A centroid may lie on a wall, and Qhull needs a point strictly inside.
        margin = np.minimum(nearest[index], corner) / 8
        inside = np.clip(site, margin, corner - margin)
        cell = scipy.spatial.HalfspaceIntersection(np.vstack([walls, bisectors]), inside)
        volumes.append(scipy.spatial.ConvexHull(cell.intersections, qhull_options="QJ").volume)
    return np.array(volumes)


def _by_counting(sites: Floats, corner: Floats) -> Floats:
    points = scipy.stats.qmc.Sobol(len(corner), rng=0).random_base2(_POINTS_LOG2) * corner
    # Half a point stands for a cell too small to be hit.
    hits = np.bincount(scipy.spatial.KDTree(sites).query(points)[1], minlength=len(sites))
    return np.asarray(hits + 0.5, dtype=np.float64)
