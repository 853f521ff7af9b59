"""What every group of rows is given: the inputs, the installations to time, and the options."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .inputs import Inputs, quote_path
from .timing import Command, Row, measure_row, time_command


@dataclass
class Installation:
    """The spamnb that `python` has installed. It writes its own models, in `directory`."""

    python: Path
    directory: Path
    _trained_collections: set[str] = field(default_factory=set)

    @property
    def program(self) -> str:
        return quote_path(self.python.with_name("spamnb"))

    def get_path(self, name: str) -> str:
        """Return the path of the file `name` in `directory`, quoted for the shell."""
        return quote_path(self.directory / name)

    def create_command(self, arguments: str, model: str, setup: str = "") -> Command:
        """Return `spamnb ARGUMENTS` on the model file named `model`."""
        return Command(f"{self.program} {arguments} --model {self.get_path(model)}", setup)

    def create_training_command(self, arguments: str, model: str = "run.db") -> Command:
        """Return `spamnb train ARGUMENTS`, which starts from no model each time that it runs."""
        setup = f"rm -f {self.get_path(model)}; sync"
        return self.create_command(f"train {arguments}", model, setup)

    def copy_trained_model(self, inputs: Inputs, collection: str) -> None:
        """Replace `COLLECTION.db` with a model of `collection`, which is trained once a run."""
        trained = f"{collection}-trained.db"
        if collection not in self._trained_collections:
            self.create_training_command(inputs.get_label_options(collection), trained).measure()
            self._trained_collections.add(collection)
        time_command(f"cp {self.get_path(trained)} {self.get_path(f'{collection}.db')}")


@dataclass(frozen=True)
class Context:
    """`installations` has this spamnb, and then the baseline if there is one."""

    inputs: Inputs
    installations: list[Installation]
    run_count: int
    has_peers: bool

    @property
    def long_run_count(self) -> int:
        """The number of runs of the longest rows. One is too noisy to compare with a baseline."""
        return self.run_count if len(self.installations) > 1 else 1

    def copy_trained_models(self, collection: str) -> None:
        for installation in self.installations:
            installation.copy_trained_model(self.inputs, collection)

    def select_peer(self, command: Command) -> Command | None:
        """Return a third-party peer's `command`, or None if those are skipped."""
        return command if self.has_peers else None

    def time_commands(
        self,
        title: str,
        create_command: Callable[[Installation], Command],
        peer: Command | None = None,
        run_count: int | None = None,
    ) -> Row:
        """Time the command of each installation, interleaved with the `peer` command."""
        functions = [create_command(installation).measure for installation in self.installations]
        return measure_row(title, functions, peer and peer.measure, run_count or self.run_count)
