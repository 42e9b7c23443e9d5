"""Ask on a terminal which candidate of an `unsure` result to accept."""


def prompt_for_candidate(candidate_count: int) -> int | None:
    """Return the index that the user chooses, or None after Enter, end of input or Ctrl-C."""
    numbers = [str(number) for number in range(1, candidate_count + 1)]
    number_range = "1" if candidate_count == 1 else f"1-{candidate_count}"
    print()
    while True:
        try:
            response = input(f"Accept a candidate ({number_range}), or press Enter to skip: ")
        except EOFError, KeyboardInterrupt:
            print()
            return None
        response = response.strip()
        if not response:
            return None
        if response in numbers:
            print()
            return numbers.index(response)
