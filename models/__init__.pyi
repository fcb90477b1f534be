from .graph import build_model as build_model
from .graph import simulate as simulate
from .hearing import hear as hear
from .loading import load_spec as load_spec
from .response import as_response as as_response
from .spec import Spec as Spec
