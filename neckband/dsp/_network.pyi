from neckband.core.arrays import Floats

OUTPUT_GROUP: int
BAND: int
GRADIENT_FRAMES: int

def convolve(
    input: Floats,
    taps: list[tuple[int, int]],
    weights: Floats,
    bias: Floats,
    margin: int,
    rectify: bool,
    residual: bool,
    output: Floats,
) -> None: ...
def convolve_backward(
    input: Floats,
    taps: list[tuple[int, int]],
    weights: Floats,
    bias: Floats,
    margin: int,
    rectify: bool,
    residual: bool,
    output: Floats,
    gradient: Floats,
    scratch: Floats,
    to_input: Floats | None,
    to_weights: Floats,
    to_bias: Floats,
) -> None: ...
def band_means(input: Floats, margin: int, means: Floats) -> None: ...
def add_to_bands(values: Floats, margin: int, output: Floats) -> None: ...
def dense(input: Floats, weights: Floats, bias: Floats, output: Floats) -> None: ...
def recur(drive: Floats, weights: Floats, bias: Floats, state: Floats, output: Floats) -> None: ...
def recur_backward(
    drive: Floats,
    fed_back: Floats,
    states: Floats,
    transposed: Floats,
    gradient: Floats,
    to_drive: Floats,
    to_fed_back: Floats,
) -> None: ...
