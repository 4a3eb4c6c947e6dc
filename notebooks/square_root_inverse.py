# %% [markdown]
# # The square-root inverse
#
# Fisher errors come from the inverse of a matrix that is often nearly singular: for a binary seen
# face-on, for equal masses, or with two spins free. A plain inverse can then return rounding
# error, with no warning. `gwlib.fisher_forecast` avoids that by never forming the matrix.

# %%
import matplotlib.pyplot as plt
import mpmath
import numpy as np
import pandas as pd

import gwlib
from gwlib.companion.chapter import Chapter
from gwlib.companion.code_links import link_code
from gwlib.companion.kinds import number, whole_number
from gwlib.companion.style import BLUE, ORANGE, VERMILION, WIDTH
from gwlib.companion.text import significant
from gwlib.forecast.inverse import invert_fisher
from gwlib.forecast.jacobian import compute_jacobian

Mass, Inclination, Points = number(2, 100), number(1e-8, 0.1), whole_number(3, 200)

# %% tags=["parameters"]
mass_1: Mass = 10.0  # One mass, in solar masses
mass_2: Mass = 5.0  # The other mass, in solar masses
least_iota: Inclination = 0.0001  # Smallest inclination, in rad
points: Points = 25  # Number of inclinations
output_dir: str = "output"  # Directory for the results

# %%
chapter = Chapter("square_root_inverse", globals(), quick={"points": 5}, staged=True)

# %% [markdown]
# ## The method
#
# Let row $a$ of the matrix $J$ be the signal's derivative by parameter $a$, in units of the noise.
# The Fisher matrix is $\Gamma = J J^\top$, where $\top$ is the transpose. The error $\sigma_a$ is
# the square root of $(\Gamma^{-1})_{aa}$.
#
# **Why digits are lost.** Scale each row of $J$ to unit length. Its *condition number* $\kappa$ is
# the ratio of its largest singular value to its smallest, and is large when some rows are nearly
# dependent. That of $\Gamma$ is $\kappa^2$. Rounding $\Gamma$ to the machine's precision,
# $u \approx 10^{-16}$, can therefore change its inverse by a fraction $u \kappa^2$. At
# $\kappa = 10^8$ no digit is left, however carefully the matrix is then inverted.
#
# **Work with the square root.** Gram-Schmidt orthogonalisation mixes the rows of $J$ until they are
# orthonormal. If the matrix $W$ records the mixture, then $(W J)(W J)^\top = 1$, and so
#
# $$
# W\, \Gamma\, W^\top = 1 , \qquad \Gamma^{-1} = W^\top W , \qquad
# \sigma_a^2 = \sum_b W_{ba}^2 .
# $$
#
# The modified form of Gram-Schmidt leaves the rows orthonormal to about $u \kappa$
# {cite:p}`bjorck1967`, so it loses half as many digits. Each variance is a sum of squares, and
# cannot come out negative.
#
# **Keep the bad coordinates apart.** Much of $\kappa$ comes from how we label signals. Face-on, for
# example, a change of the polarisation angle is just a change of the phase. So we differentiate by
# *regular* coordinates, such as the amplitudes of the two circular polarisations, which stay
# distinct there. If $R$ holds those derivatives, the chain rule gives
#
# $$
# J = C R ,
# $$
#
# where the small matrix $C$ says how far each parameter moves each coordinate. Its entries are
# formulas, and can differ by many powers of ten. Multiplying out would round the small ones away.
# Instead, Gaussian elimination with complete pivoting first finds a mixture $E$ for which the rows
# of $E C$ are far from parallel. Gram-Schmidt then finds the mixture $G$ for the rows of $(E C) R$,
# and $W = G E$.
#
# **Say what is not measured.** If a row vanishes on the way, its mixture is a change of parameters
# that leaves the signal as it is. Every parameter in that change is *unconstrained*, and gets
# $\sigma = \infty$. A parameter also counts as unconstrained if freeing the others multiplies its
# variance by more than $10^{14}$, or if its error exceeds $10^{14}$ in its own unit. All the other
# parameters keep their correct, finite errors. A pseudo-inverse would instead drop the unmeasured
# direction, and so report errors that are too small. {cite:t}`vallisneri2008` discusses what a
# singular Fisher matrix means.
#
# A model with [higher modes](harmonics.md) uses the same inverse. Its derivatives by the masses and
# spins are finite differences, though, so each error has [a check of its
# convergence](waveforms.md#convergence).
#
# ## At work
#
# We turn a binary towards face-on, and invert the same $C$ and $R$ in three ways. Each is judged by
# an inverse that carries 100 digits. This tests the inversion alone; [Speed and
# accuracy](performance.md) tests the derivatives too.

# %% tags=["show-input"]
model, network = gwlib.phenom_d(), gwlib.Network(noise_curve="o4", f_low=20, earth="still")
iota = np.geomspace(least_iota, 1, points)
sources = gwlib.Source(mass_1=mass_1, mass_2=mass_2, snr=20, iota=iota, psi=0.7, ra=4.0, dec=0.2)
names = (*gwlib.PARAMETERS, *model.parameters[2:])
_, point, turning = next(network.iter_batches(sources))
(chain_matrices, derivatives), _, _ = compute_jacobian(model, network, point, turning, names)
gwlib_sigma = np.linalg.norm(invert_fisher(chain_matrices, derivatives).root, axis=2)

# %% [markdown]
# The other two ways multiply out $J = C R$, and scale its rows to unit length. One then inverts
# $J J^\top$, and the other the triangular factor of $J$.


# %% tags=["show-input"]
def compute_exact_sigma(chain_matrix, regular_derivatives):
    """Return one source's errors from C and R, with 100 digits."""
    with mpmath.workdps(100):
        jacobian = mpmath.matrix(chain_matrix) * mpmath.matrix(regular_derivatives)
        covariance = (jacobian * jacobian.T) ** -1
        return [float(mpmath.sqrt(covariance[a, a])) for a in range(len(names))]


def compute_plain_sigma(jacobian):
    """Return one source's errors from the inverse of J J^T."""
    try:
        return np.sqrt(np.abs(np.linalg.inv(jacobian @ jacobian.T).diagonal()))
    except np.linalg.LinAlgError:  # rounding has made it exactly singular
        return np.full(len(jacobian), np.inf)


exact = np.array(list(map(compute_exact_sigma, chain_matrices, derivatives, strict=True)))
row_norms = np.linalg.norm(chain_matrices @ derivatives, axis=2)
unit_jacobians = chain_matrices @ derivatives / row_norms[..., None]
qr_roots = np.linalg.inv(np.linalg.qr(unit_jacobians.mT, mode="r"))
sigmas = {
    "plain": np.array(list(map(compute_plain_sigma, unit_jacobians))) / row_norms,
    "square_root": np.linalg.norm(qr_roots, axis=2) / row_norms,
    "gwlib": gwlib_sigma,
}
errors = pd.DataFrame(
    {method: np.abs(sigma / exact - 1).max(axis=1) for method, sigma in sigmas.items()}
)

# %%
PLOT_STYLES = {
    "plain": (r"Inverse of $\Gamma$", "x", VERMILION),
    "square_root": ("Square root, from $J$", "s", ORANGE),
    "gwlib": ("Square root, from $C$ and $R$ (gwlib)", "o", BLUE),
}
figure, axes = plt.subplots(figsize=(WIDTH, 3.8))
for method, (label, marker, colour) in PLOT_STYLES.items():
    axes.loglog(iota, errors[method], marker=marker, color=colour, linewidth=0.8, label=label)
axes.set(xlabel=r"Inclination $\iota$ (rad)", ylabel=r"Largest relative error of a $\sigma$")
figure.legend(loc="outside upper center", ncols=3, columnspacing=1)
chapter.describe_columns(
    {
        f"{method}_relative_error": f"""The largest relative difference of any Fisher error from its
            value with 100 digits, when it is computed from {origin}"""
        for method, origin in {
            "plain": "the inverse of the Fisher matrix",
            "square_root": "the QR factorisation of the Jacobian J",
            "gwlib": "the Jacobian's two factors C and R, as in gwlib",
        }.items()
    }
)
chapter.figure(
    "inversion_error",
    figure,
    errors.add_suffix("_relative_error").set_axis(iota).reset_index(names="iota"),
    caption=rf"""The rounding error of the least accurate of the {len(names)} Fisher errors, for
        {mass_1:g} and {mass_2:g} $M_\odot$ with {model.name} in {", ".join(network.sites)}. gwlib's
        errors are taken before any is declared infinite.""",
    alt="The rounding error of three inverses against inclination. "
    + chapter.conclusion(
        "Towards face-on, the other two are over a thousand times gwlib's.",
        holds=errors.iloc[0].drop("gwlib").min() > 1000 * errors.gwlib.iloc[0],
    ),
)
inaccurate_iota = iota[errors.plain > 0.01]
chapter.say(
    chapter.conclusion(
        f"""The plain inverse gives a Fisher error that is wrong by more than 1% at inclinations as
        large as {significant(inaccurate_iota.max(initial=0), 2)} rad.""",
        holds=len(inaccurate_iota) > 0,
        otherwise="At these inclinations even the plain inverse is good to 1%.",
    ),
    f"The largest relative error of gwlib's inverse is {significant(errors.gwlib.max(), 1)}.",
    """An exact Fisher error is not always a useful one, though. Whether it is the width of a
    posterior is a question for [the corrected forecast](corrected_method.ipynb).""",
)

# %% [markdown]
# ## The code

# %% tags=["remove-input"]
link_code(
    chapter,
    {
        "forecast/jacobian.py": "the two factors, $C$ and $R$",
        "forecast/extrinsic_coordinates.py": "the regular coordinates, and the entries of $C$",
        "forecast/gram_schmidt.py": "the rows of $R$, from many frequencies to a few coordinates",
        "forecast/inverse.py": "the mixtures $E$ and $G$, and the errors",
    },
)

# %%
chapter.finish()

# %% [markdown]
# ## Try this
#
# - Make the masses equal with `gwlib run square_root_inverse -p mass_2 10`. Is the plain
#   inverse still good far from face-on?
# - Go further with `-p least_iota 0.000001`. Does gwlib's error start to grow?
