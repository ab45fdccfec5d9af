"""Taking out each user's level and spread before the mixture sees their ratings: eq. 20 to 22."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.models.baseline import Biases, fit_biases
from plsa_cli.models.means import user_means
from plsa_cli.models.plsa.emissions import Emission, Gaussian, Multinomial
from plsa_cli.models.plsa.settings import MixtureSettings
from plsa_cli.models.stored import Arrays, Part, Stored
from plsa_cli.models.table import Table


class Normalisation(Arrays):
    """v′ = (v − b_u − b_i) / σ_u. In the paper b_i is 0, and b_u is its μ_u."""

    biases: Annotated[Biases, Part()]
    user_scales: Annotated[Array, Stored("user_scales", "users", positive=True)]
    typical_variance: Annotated[Array, Stored("typical_variance", 1, positive=True)]

    @classmethod
    def of_items(cls, settings: MixtureSettings, table: Table) -> Self:
        """What does not depend on the user. `observe` adds the rest."""
        if settings.on_baseline:
            biases, _, _ = fit_biases(table, settings)
            variance = max(np.square(biases.residuals(table).values).mean(dtype=float), 1e-6)
        else:
            users, items, variance = np.zeros(table.n_users), np.zeros(table.n_items), 1
            biases = Biases(
                users=users, items=items, user_shrinkage=np.array([settings.q]), user_line=np.zeros(2)
            )
        return cls(biases=biases, user_scales=np.ones(table.n_users), typical_variance=np.array([variance]))

    def observe(self, settings: MixtureSettings, table: Table, levels: Array | None) -> tuple[Self, Emission]:
        """The normalisation of the table's users, and their ratings under it. A multinomial takes them as they are."""
        if levels is not None:
            unchanged = replace(self.biases, users=np.zeros(table.n_users))
            return replace(self, biases=unchanged, user_scales=np.ones(table.n_users)), Multinomial(
                settings, table, levels
            )
        biases = self.biases.for_users(table)  # Eq. 22, if b_i is 0.
        residuals = biases.residuals(table)
        # (Σ r² + q σ̃²) / (n + q) is σ̃² plus the shrunk mean of r² − σ̃².
        excess = user_means(table.with_values(residuals.values**2 - self.typical_variance), settings.q)
        scales = np.sqrt(np.maximum(self.typical_variance + excess, 1e-6)).astype(np.float32)  # Eq. 21
        residuals.values[:] /= scales[table.users]  # Eq. 20
        return replace(self, biases=biases, user_scales=scales), Gaussian(settings, residuals)
