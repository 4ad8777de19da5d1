"""For agents that tell of their model reply by reply: the text of the current one, and what all have cost."""

from progress_core.dialects.transcript import Transcript
from progress_core.dialects.usage import amount_of


class Reply:
    """The model's current reply, as one part of the run's text. What is still a draft can be taken back."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._number = 0
        self._kept = ""
        self._draft: list[str] = []

    @property
    def text(self) -> str:
        return self._kept + self.draft

    @property
    def draft(self) -> str:
        return "".join(self._draft)

    def add(self, delta: str) -> None:
        self._run.text(delta, part=self._number)
        self._draft.append(delta)

    def correct(self, draft: str) -> None:
        """Put this in the draft's place: the whole text of its deltas, or nothing after a failed try."""
        if draft != self.draft:
            self._run.text(self._kept + draft, part=self._number, replace=True)
            self._draft = [draft]

    def keep(self) -> None:
        """The draft stands, and the reply goes on after it."""
        self._kept, self._draft = self.text, []

    def begin_next(self) -> None:
        self._number, self._kept, self._draft = self._number + 1, "", []


class Spending:
    """Adds up what each request used."""

    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._totals: dict[str, float] = {}

    def add(self, inputs: list[object], outputs: list[object], cost: object = None) -> None:
        """`inputs` and `outputs` are the counts that a stream keeps apart, such as cached tokens."""
        # These agents say 0 where they do not know the model's price.
        for name, amounts in (
            ("input_tokens", inputs),
            ("output_tokens", outputs),
            ("cost_usd", [cost or None]),
        ):
            for amount in map(amount_of, amounts):
                if amount is not None:
                    self._totals[name] = round(self._totals.get(name, 0) + amount, 12)
        self._run.usage(**self._totals)  # type: ignore[arg-type]
