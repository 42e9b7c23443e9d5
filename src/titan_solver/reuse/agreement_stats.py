"""Track how often a model's scripts agree, and derive the vote margin required to confirm."""

from dataclasses import dataclass

# A model whose first two scripts often differ is also often wrong when they agree.
MIN_REQUIRED_MARGIN = 2
DISAGREEMENT_RATE_THRESHOLDS = (0.12, 0.16, 0.2)
PRIOR_AGREEMENT_COUNT = 20  # Agreeing comparisons assumed in addition to the recorded ones.
DECAY_FACTOR = 0.99


@dataclass(frozen=True)
class AgreementStats:
    """Exponentially decayed counts of comparisons between a question's first two scripts."""

    comparison_count: float = 0.0
    disagreement_count: float = 0.0

    def with_comparison(self, agreed: bool) -> AgreementStats:
        """Return the statistics after one more comparison."""
        return AgreementStats(
            comparison_count=DECAY_FACTOR * self.comparison_count + 1,
            disagreement_count=DECAY_FACTOR * self.disagreement_count + (0 if agreed else 1),
        )

    @property
    def required_margin(self) -> int:
        """The minimum margin, plus one for each threshold that the disagreement rate reaches."""
        rate = self.disagreement_count / (self.comparison_count + PRIOR_AGREEMENT_COUNT)
        increase = sum(rate >= threshold for threshold in DISAGREEMENT_RATE_THRESHOLDS)
        return MIN_REQUIRED_MARGIN + increase

    @property
    def margin_notice(self) -> str:
        """A sentence to append to an error if the required margin is raised, or else empty."""
        if self.required_margin == MIN_REQUIRED_MARGIN:
            return ""
        rate = self.disagreement_count / self.comparison_count
        return (
            f" This model's first two scripts differed on {rate:.0%} of recent questions, so a "
            f"value needs a lead of {self.required_margin}; `titan models reset` starts that "
            "count again."
        )
