# lazy_loader reads this file, and needs relative imports.
# ruff: noqa: TID252
from .data.generate import describe as describe
from .data.generate import generate as generate
from .data.generate import generate_trajectories as generate_trajectories
from .data.metrics import relative_l2 as relative_l2
from .data.metrics import variation_errors as variation_errors
from .data.pairs import Pairs as Pairs
from .data.read import load as load
from .data.read import stream as stream
from .data.trajectories import Trajectories as Trajectories
from .model.files import load_model as load_model
from .model.files import save_model as save_model
from .model.fno import FNO as FNO
from .model.layer import FourierLayer as FourierLayer
from .model.layer import ProductLayer as ProductLayer
from .model.operator import Operator as Operator
from .model.origin import OutsideRange as OutsideRange
from .model.predict import predict as predict
from .model.predict import rollout as rollout
from .model.spectral_conv import SpectralConv as SpectralConv
from .modes import ModeSet as ModeSet
from .spectral.analysis import Spectrum as Spectrum
from .spectral.analysis import analyze as analyze
from .spectral.reasons import explain as explain
from .spectral.regularisation import learn_lambda as learn_lambda
from .spectral.ridge import ridge as ridge
from .spectral.selection import select as select
from .training.fit import fit as fit
from .training.fit import fit_many as fit_many
from .training.part import Batch as Batch
from .training.part import Part as Part
from .training.precondition import Preconditioned as Preconditioned
from .training.trainer import Diverged as Diverged
from .training.trainer import Interrupted as Interrupted
from .training.trainer import Run as Run
from .training.trainer import Trainer as Trainer

__version__: str
