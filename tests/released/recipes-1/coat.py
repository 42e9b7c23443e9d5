# Saved from the script c558923fe4ce, written by programmer.

FORMAT = 1
QUESTION = "What does a ${price} coat cost at {off}% off?"


# To limit an input, write Annotated[float, Field(ge=0, le=100)] or Literal["a", "b"].
def solution(price: float, off: float):
    # Compute it.
    return price * (100 - off) / 100


CASES = [
    {"inputs": {"price": 80, "off": 15}, "answer": 68},
]
