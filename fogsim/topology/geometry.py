"""Distances between positions, which are (x, y) in metres or (longitude, latitude) in degrees."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, KDTree

EARTH_RADIUS = 6_371_008.8  # The mean radius, in metres.

Points = NDArray[np.float64]


class Plane:
    """Positions in metres."""

    def embed_points(self, points: Points) -> Points:
        """Return coordinates in which straight-line distance ranks as true distance does."""
        return points

    def convert_chords(self, chords: Points) -> Points:
        """Convert straight-line distances between embedded points to metres."""
        return chords

    def project_points(self, points: Points) -> Points:
        """Map `points` to a plane with a circle-preserving projection."""
        return points

    def translate_points(self, points: Points, offsets: Points) -> Points:
        """Return `points` translated by `offsets`, in (east, north) metres."""
        return points + offsets

    def compute_distance(self, a: Points, b: Points) -> Points:
        return self.convert_chords(np.linalg.norm(self.embed_points(a) - self.embed_points(b), axis=-1))

    def find_nearest(self, targets: Points, points: Points, count: int) -> tuple[NDArray[np.intp], Points]:
        """Return each point's `count` nearest targets and their distances, nearest and then lowest index first."""
        # Extra targets are queried so that ties, as on a grid, are broken by index and not by the tree's order.
        ranks = list(range(1, min(count + 7, len(targets)) + 1))
        chords, index = KDTree(self.embed_points(targets)).query(self.embed_points(points), ranks)
        index, distance = np.asarray(index), self.convert_chords(np.asarray(chords))
        order = np.lexsort((index, distance.round(6)))[:, :count]
        return np.take_along_axis(index, order, 1), np.take_along_axis(distance, order, 1)

    def list_candidate_edges(self, points: Points) -> NDArray[np.intp]:
        """Return O(n) pairs of points that include the edges of a minimum spanning tree."""
        if len(points) <= 32:
            return np.array(list(itertools.combinations(range(len(points)), 2)), np.intp).reshape(-1, 2)
        projected = self.project_points(points)
        projected = (projected - projected.mean(axis=0)) / (np.ptp(projected) or 1)
        # The corners keep points on one line from being degenerate, and are too far away to displace a tree edge.
        corners = [(-4, -4), (-4, 4), (4, -4), (4, 4)]
        triangles = Delaunay(np.vstack([projected, corners]))
        edges = triangles.simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
        pairs = np.vstack([edges, triangles.coplanar[:, [0, 2]]]).astype(np.intp)  # A coplanar point equals a vertex.
        return np.unique(np.sort(pairs[(pairs < len(points)).all(axis=1)]), axis=0)


class Globe(Plane):
    """Positions in degrees on a sphere."""

    def embed_points(self, points: Points) -> Points:
        longitude, latitude = np.radians(points[..., 0]), np.radians(points[..., 1])
        axes = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)
        return np.stack(axes, axis=-1)

    def convert_chords(self, chords: Points) -> Points:
        return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))

    def project_points(self, points: Points) -> Points:
        # Stereographic, from the pole opposite the points' centre.
        unit = self.embed_points(points)
        rotated = unit @ np.linalg.svd(unit.mean(axis=0, keepdims=True))[2].T
        return np.asarray(rotated[:, 1:] / (1 + 1e-9 + rotated[:, :1] * np.sign(rotated[:, 0].sum())))

    def translate_points(self, points: Points, offsets: Points) -> Points:
        degrees = np.degrees(offsets / EARTH_RADIUS)
        degrees[..., 0] /= np.cos(np.radians(points[..., 1]))
        return points + degrees
