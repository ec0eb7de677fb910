"""Probability distributions of scenario values."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, SupportsIndex, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer, model_validator

from fogsim.importers.quantities import Number
from fogsim.importers.validation import KeyedError
from fogsim.scenario.sections.section import OneOf, Section

Q = TypeVar("Q", bound=float)
_MAX_VARIATION = 1e15


class _GenericSection(Section):
    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # A parametrized class has no importable name, and pydantic before 2.14.3 cannot unpickle one by value.
        origin = self.__pydantic_generic_metadata__["origin"] or type(self)
        return object.__new__, (origin,), self.__getstate__()


class Moments(_GenericSection, Generic[Q]):
    mean: Q
    std: Q


class Pareto(_GenericSection, Generic[Q]):
    min: Q
    shape: Number


def _compute_log_moments(mean: float, std: float) -> tuple[float, float]:
    """Return the mean and std of the logarithm of a lognormal variable that has this `mean` and `std`."""
    variance = math.log1p((std / mean) ** 2)
    return math.log(mean) - variance / 2, math.sqrt(variance)


def _compute_normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


class Distribution(OneOf, _GenericSection, Generic[Q]):
    """A constant, or one of the distributions below."""

    options: ClassVar[tuple[str, ...]] = ("weights",)

    constant: Q | None = None
    uniform: tuple[Q, Q] | None = None
    exponential: Q | None = None
    normal: Moments[Q] | None = None
    lognormal: Moments[Q] | None = None
    pareto: Pareto[Q] | None = None
    choice: tuple[Q, ...] | None = None
    weights: tuple[Number, ...] | None = None

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            raise ValueError("a list is not a distribution; write {uniform: [a, b]} or {choice: [...]}")
        return value if isinstance(value, Mapping) else {"constant": value}

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise KeyedError("the first bound is above the second; swap them", "uniform")
        for kind, moments in (("normal", self.normal), ("lognormal", self.lognormal)):
            if moments and (moments.mean <= 0 or moments.std < 0):
                raise KeyedError("needs a mean above zero and a std of zero or more", kind)
        if self.lognormal and self.lognormal.std > _MAX_VARIATION * self.lognormal.mean:
            raise KeyedError(f"std is above the limit of {_MAX_VARIATION:g} times the mean; lower it", "lognormal")
        if self.exponential is not None and self.exponential <= 0:
            raise KeyedError("the mean must be above zero", "exponential")
        if self.pareto and (self.pareto.min <= 0 or self.pareto.shape < 0.1):
            raise KeyedError("needs a min above zero and a shape of at least 0.1", "pareto")
        if self.choice == ():
            raise KeyedError("give at least one value", "choice")
        if self.weights is not None and (len(self.weights) != len(self.choice or ()) or not sum(self.weights)):
            raise KeyedError("give one weight for each value of choice, not all zero", "weights")
        return self

    @model_serializer(mode="wrap")
    def _serialize(self, handler: SerializerFunctionWrapHandler) -> Any:
        data = {key: value for key, value in handler(self).items() if value is not None}
        return data.get("constant", data)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        full_schema = handler(schema)
        return {"anyOf": [full_schema, handler.resolve_ref_schema(full_schema)["properties"]["constant"]["anyOf"][0]]}

    def sample(self, rng: np.random.Generator, size: int | tuple[int, ...]) -> NDArray[np.float64]:
        if self.constant is not None:
            return np.full(size, float(self.constant))
        if self.uniform:
            return rng.uniform(*self.uniform, size)
        if self.exponential:
            return rng.exponential(self.exponential, size)
        if self.normal:
            values = rng.normal(self.normal.mean, self.normal.std, size)
            while (negative := values < 0).any():
                values[negative] = rng.normal(self.normal.mean, self.normal.std, int(negative.sum()))
            return values
        if self.lognormal:
            return rng.lognormal(*_compute_log_moments(self.lognormal.mean, self.lognormal.std), size)
        if self.pareto:
            return self.pareto.min * (1 + rng.pareto(self.pareto.shape, size))
        values, probabilities = self._normalize_choices()
        return rng.choice(values, size, p=probabilities)

    def _normalize_choices(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        values = np.array(self.choice, float)
        weights = np.array(self.weights or [1.0] * len(values))
        return values[weights > 0], weights[weights > 0] / weights.sum()

    @property
    def mean(self) -> float:
        if self.normal and self.normal.std:
            # Redrawing below zero truncates the normal, which raises its mean.
            z = self.normal.mean / self.normal.std
            density, mass = math.exp(-z * z / 2) / math.sqrt(2 * math.pi), _compute_normal_cdf(z)
            return self.normal.mean + self.normal.std * density / mass
        if moments := self.normal or self.lognormal:
            return moments.mean
        if self.pareto:
            return self.pareto.min * self.pareto.shape / (self.pareto.shape - 1) if self.pareto.shape > 1 else math.inf
        if self.choice:
            return float(np.dot(*self._normalize_choices()))
        return self.exponential or sum(self.bounds) / 2

    def compute_limited_mean(self, limit: float) -> float:
        """Return E[min(value, `limit`)]; for a uniform, exponential or normal value, a bound at most twice as large."""
        # Each formula is the integral of the survival function from 0 to `limit`.
        if self.lognormal and self.lognormal.std > 1e-9 * self.lognormal.mean:
            mu, sigma = _compute_log_moments(self.lognormal.mean, self.lognormal.std)
            z = (math.log(limit) - mu) / sigma
            return self.lognormal.mean * _compute_normal_cdf(z - sigma) + limit * _compute_normal_cdf(-z)
        if self.pareto and limit > self.pareto.min:
            exponent, log_ratio = 1 - self.pareto.shape, math.log(limit) - math.log(self.pareto.min)
            return self.pareto.min * (1 + (math.expm1(exponent * log_ratio) / exponent if exponent else log_ratio))
        if self.choice:
            values, probabilities = self._normalize_choices()
            return float(np.dot(np.minimum(values, limit), probabilities))
        return min(self.mean, limit)

    @property
    def bounds(self) -> tuple[float, float]:
        """The minimum and the maximum of the support."""
        if self.constant is not None:
            return self.constant, self.constant
        if self.choice:
            values, _ = self._normalize_choices()
            return float(values.min()), float(values.max())
        return self.uniform or (self.pareto.min if self.pareto else 0.0, math.inf)
