"""An item's emission in a state is the curve log₂ f(v) = HEIGHT − (SHARPNESS · (v − MEAN))²."""

import math

MEAN, SHARPNESS, HEIGHT = range(3)
COUNT, FIRST_MOMENT, SECOND_MOMENT = range(3)  # Σ Q, Σ Q·(v − MEAN) and Σ Q·(v − MEAN)²

LN2 = math.log(2)
