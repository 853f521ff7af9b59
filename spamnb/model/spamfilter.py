"""`SpamFilter`: a stored model that is trained, queried and maintained.

Modules that only some methods need are imported there, to keep one-message start-up short.
"""

import io
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from ..classifiers.scoring import Scorer
from ..errors import CorruptModelError, ModelError, NoModelError, UsageError, log_warning
from ..features.feature_set import FEATURE_VERSION
from ..fileio import PathName
from ..formatting import format_class_sizes
from ..labels.encoding import Label, to_label
from ..labels.names import BINARY_CLASSES
from ..labels.policy import LabelOrigin
from ..labels.task import CLASSES_TASK, SPAM_TASK
from ..mail.identity import IDENTITY_BYTES
from ..parallel.workers import Executor
from ..serialization import deserialize_fields, serialize_fields
from ..sources.paths import Paths, get_file_id
from ..sources.stream import DocumentStream
from ..storage.database import Database, MemoryDatabase, open_snapshot
from ..storage.fact_table import ALLOW, BLOCK, OWN_VERDICT, Fact
from ..storage.file_database import FileDatabase
from ..storage.store import Store, Summary
from ..tables.schema import TableSchema
from . import inputs
from .cache import FittedModel, ModelCache, get_model_profile
from .encoder import (
    DocumentEncoder,
    InputProfile,
    complete_settings,
    encode_whole_input,
)
from .inputs import MessageLike
from .senders.facts import identify_batch
from .senders.index import SenderIndex
from .senders.rules import EncodedMail, MailEncoder, find_reasons
from .settings import Choices, Settings, load_settings
from .verdict import Cutoffs, Verdict

if TYPE_CHECKING:
    from ..sources.reader import Sources
    from ..storage.update import ModelUpdate
    from .audit import Suspect
    from .description import Description
    from .explanation import Explanation
    from .senders.editor import SenderEditor
    from .senders.updates import SenderUpdate
    from .strong_tokens import TokenEstimate

# A pickle has these keys, and `contents`: the bytes of the model file.
_PICKLE_FIELDS = {"choices": "_choices", "base": "_given_base", "cutoffs": "cutoffs"}
# In memory, a topic model is updated incrementally for up to a tenth of its size, and this many.
_MAX_INCREMENTAL_TOPIC_MESSAGES = 2000


class SpamFilter:
    """A classifier whose model is in the file at `path` or, without one, in memory.

    Each method that changes the model is one transaction.

    algorithm, features, tokenizer, alpha, prior_alpha: the settings of a new model. An existing
        model refuses those that contradict its own.
    task: `spam` for a spam filter, in which 1 or yes means spam; `classes` to keep labels as they
        are. By default it is the model's, or else `spam` only for words that mean spam and ham.
    spam_cutoff, ham_cutoff: the probabilities of spam between which a message is unsure; by default
        0.9 and 0.2. A model of named classes refuses them.
    min_probability: a message is unsure if its most probable class has a lower probability.
    base: a shared filter, or its path, that this one refines. It is only read. The model records
        its path, which is the default from then on.
    warn: is called with a warning about each message that cannot be learned.

    >>> spam_filter = SpamFilter()
    >>> spam_filter.learn(["Win cash now", "Lunch at noon?"], ["spam", "ham"])
    Counter({'learned': 2})
    >>> spam_filter.classify("Win now").label
    'unsure'
    """

    def __init__(
        self,
        path: PathName | None = None,
        *,
        algorithm: str | None = None,
        features: str | None = None,
        tokenizer: str | None = None,
        alpha: float | None = None,
        prior_alpha: float | None = None,
        task: str | None = None,
        spam_cutoff: float | None = None,
        ham_cutoff: float | None = None,
        min_probability: float | None = None,
        base: "SpamFilter | PathName | None" = None,
        warn: Callable[[str], None] = log_warning,
    ) -> None:
        self._choices = Choices(algorithm, features, tokenizer, alpha, prior_alpha, task)
        self._given_base = (
            base if base is None or isinstance(base, SpamFilter) else SpamFilter(base)
        )
        if self._given_base and _is_same_file(path, self._given_base.path):
            raise UsageError(f"{path} cannot be its own base")
        self.cutoffs = Cutoffs.from_arguments(spam_cutoff, ham_cutoff, min_probability)
        self._warn = warn
        self._attach_database(path, MemoryDatabase() if path is None else FileDatabase(path))

    @property
    def path(self) -> PathName | None:
        """The model's file, or None if it is in memory."""
        return self._path

    @property
    def has_base(self) -> bool:
        """Whether the model refines a base."""
        return bool(self._given_base) or self._read_summary().base_path is not None

    def list_model_paths(self) -> tuple[PathName, ...]:
        """Return the files of the model and its base, which must not be read as sources."""
        base_path = self._given_base.path if self._given_base else self._read_summary().base_path
        return tuple(filter(None, (self.path, base_path)))

    @property
    def settings(self) -> Settings:
        """The settings that the model was trained with, or will be."""
        try:
            return self.read_settings()
        except NoModelError:
            if self._given_base:
                return self._given_base.read_settings().apply_choices(self._choices)
            return Settings.from_choices(self._choices)

    @property
    def messages(self) -> dict[Label, int]:
        """The number of messages in each class."""
        try:
            with self._open_store() as store:
                label_type = self._get_settings(store).label_type
                return {to_label(c, label_type): n for c, n in store.get_sizes_by_class().items()}
        except NoModelError:
            return dict.fromkeys(BINARY_CLASSES, 0)

    def read_settings(self) -> Settings:
        """Return the stored settings, raising `ModelError` if there is no readable model."""
        with self._open_store() as store:
            return self._get_settings(store)

    def train(
        self,
        *sources: "PathName | Sources",
        spam: Paths = (),
        ham: Paths = (),
        sent: Paths = (),
        authserv_id: str | None = None,
        executor: Executor | None = None,
    ) -> Counter[str]:
        """Learn the labelled messages in directories, mailboxes, archives or tables.

        sources: paths that carry their own labels, or the result of `read_sources`.
        spam, ham: paths whose messages get that label.
        sent: paths of mail that the user sent. A Sent mailbox among `sources` is found anyway.
        authserv_id: the server whose Authentication-Results to trust from now on, or "" for none.
        executor: runs the parsing and tokenizing in parallel.

        Returns the outcomes, as `learn` does, and the number of `sent` messages.
        """
        from .senders.updates import SenderUpdate

        sender_update = SenderUpdate(authserv_id=authserv_id)
        if authserv_id is not None and not (sources or spam or ham or sent):
            return self.senders.apply_update(sender_update)
        if len(sources) == 1 and inputs.is_sources(sources[0]) and not (spam or ham or sent):
            reader = sources[0]
        else:
            reader = self._open_sources(sources, spam, ham, sent)
        self.configure_sources(reader)
        if authserv_id is not None or reader.has_sent_sources:
            self.senders.check_supported()
        if not (settings := self.settings).traits.takes_text:
            return self._train_feature_table(reader, settings)
        stream = DocumentStream.from_sources(reader, labelled_only=True, for_training=True)
        # The list grows as the stream is read.
        sender_update.sent_messages = reader.sent_messages
        return self._learn_stream(stream, executor, sender_update=sender_update)

    def allow(self, *entries: str, remove: bool = False) -> list[str]:
        """Add `entries`, each an address or `@DOMAIN`, to the senders whose mail is never spam.

        remove: remove them instead.

        Returns the whole list, without that of the base.
        """
        return self.senders.edit_list(ALLOW, entries, remove)

    def block(self, *entries: str, remove: bool = False) -> list[str]:
        """Like `allow`, for the senders whose mail is always spam. This list takes precedence."""
        return self.senders.edit_list(BLOCK, entries, remove)

    @property
    def senders(self) -> "SenderEditor":
        """The model's sender facts, for the commands."""
        from .senders.editor import SenderEditor

        settings = self.settings
        is_supported = settings.parses_mail and self._read_summary().is_spam_task
        run_update = partial(self._update_model, settings=settings, message_count=0)
        return SenderEditor(self._database, is_supported, run_update, self._warn)

    def get_directory_policy(self) -> tuple[bool, bool]:
        """Return the `directory_classes` and `detect_topics` read options that suit this model."""
        is_calibrated = self.settings.traits.is_calibrated
        has_spam_or_ham = self.has_base or any(
            self._read_summary().class_sizes[: len(BINARY_CLASSES)]
        )
        is_declared = self.settings.task == CLASSES_TASK
        return is_declared or not is_calibrated, is_calibrated and not has_spam_or_ham

    def configure_sources(self, sources: object) -> None:
        """Make `sources` from `read_sources` read tables by this model's task and stored schema."""
        if inputs.is_sources(sources):
            summary = self._read_summary()
            schema = TableSchema.deserialize(stored) if (stored := summary.table_schema) else None
            sources.adopt_model(self._get_task(summary), summary.nonempty_classes, schema)

    def learn(
        self,
        messages: "MessageLike | Iterable[MessageLike]",
        labels: "Label | Iterable[Label]" = None,
        executor: Executor | None = None,
        *,
        correction: bool | None = None,
        weights: float | Iterable[float] | None = None,
    ) -> Counter[str]:
        """Learn one message or many `messages`, with one of `labels` for all, or one each.

        executor: runs the parsing and tokenizing in parallel.
        correction: whether the labels override later training on folders that disagree. By default
            they do for one message. If False, they yield to corrections, as a folder's do.
        weights: the importance of all the messages, or of each; by default 1. With 0, a message is
            left out or, if it was learned before, forgotten.

        Returns how many were `learned`, already `known`, `moved` from another label, `updated`
        from an older feature version, `held` by a label of higher rank, `conflicting` (with two
        labels), or left out of a mailbox as `unread`, `flagged` or our `own_verdict`. Weights add
        `reweighted`, `zero_weight` and `forgotten`.
        """
        self.configure_sources(messages)
        task, settings = self._get_task(self._read_summary()), self.settings
        # The textbook algorithms take any label as it is.
        if not (settings.traits.is_calibrated or settings.task):
            task = CLASSES_TASK
        stream = inputs.stream_labelled(messages, labels, task, weights)
        if correction is None and not inputs.is_single_message(messages):
            origin = None if labels is None else LabelOrigin.PROGRAM
        else:
            origin = LabelOrigin.DIRECTORY if correction is False else LabelOrigin.CORRECTION
        return self._learn_stream(stream, executor, origin)

    def record_own_verdicts(self, messages: Iterable[MessageLike]) -> None:
        """Record that `messages` are junked by spamnb's verdict, which is no evidence of spam."""
        settings = self.settings
        identities, _ = self._identify_messages(messages, settings, None)
        facts = [Fact(OWN_VERDICT, identity, time.time()) for identity in identities]
        self._update_model(lambda update: update.add_facts(facts), settings, message_count=0)

    def forget(
        self, messages: "MessageLike | Iterable[MessageLike]", executor: Executor | None = None
    ) -> Counter[str]:
        """Remove `messages` exactly, parsing them with `executor`.

        Returns how many were `forgotten`, and how many were `unknown`.
        """
        from .originals import forget_further_originals

        def forget_messages(update: "ModelUpdate") -> None:
            update.forget_messages(identities, aliases)
            forget_further_originals(update, identities)

        settings = self.read_settings()
        self.configure_sources(messages)
        identities, aliases = self._identify_messages(
            messages, settings, executor, self.senders.has_sent_mail
        )
        # A topic model forgets by a full fit, which readers should not have to wait for.
        message_count = None if settings.has_topic_features else len(identities)
        return self._update_model(forget_messages, settings, message_count).outcomes

    def label_of(self, message: MessageLike) -> Label:
        """Return the label under which `message` was learned, or None."""
        try:
            settings = self.read_settings()
        except NoModelError:
            return None
        (identity,), aliases = self._identify_messages(message, settings, None)
        with self._open_store() as store:
            candidates = map(store.message_table.get_record, [identity, *dict(aliases).values()])
            record = next(filter(None, candidates), None)
        return to_label(record.label, settings.label_type) if record else None

    def classify(self, message: MessageLike) -> Verdict:
        """Return the verdict on one `message`."""
        if isinstance(message, Iterable) and not inputs.is_single_message(message):
            raise UsageError("classify takes one message; for several, use classify_many")
        sourced, encoder = inputs.to_sourced_message(message), self._get_encoder()
        mail = encoder.encode_documents([sourced.data])
        return self._classify_encoded(mail, encoder.encoder, [sourced.source])[0]

    def classify_many(
        self, messages: Iterable[MessageLike], executor: Executor | None = None
    ) -> Iterator[Verdict]:
        """Yield the verdicts on `messages` in order, tokenizing them with `executor`."""
        self.configure_sources(messages)
        if inputs.is_sources(messages) and not self.settings.traits.takes_text:
            yield from self._classify_feature_table(messages)
            return
        encoder, stream = self._get_encoder(), inputs.stream_unlabelled(messages)
        for sources, mail in stream.map_batches(encoder.encode_batch, executor):
            yield from self._classify_encoded(mail, encoder.encoder, sources)

    def explain(self, message: MessageLike, tokens: int = 15) -> "Explanation":
        """Return the verdict on `message`, and up to this many of the `tokens` that decided it."""
        from .explanation import Explanation, find_clues

        sourced = inputs.to_sourced_message(message)
        verdict, encoder = self.classify(sourced), self._get_encoder().encoder
        with self._open_scorer(0, needs_counts=True) as (model, scorer):
            clues = find_clues(scorer, encoder, sourced.data, model.classes, tokens)
        return Explanation(verdict, clues)

    def get_strongest_tokens(
        self, count: int = 20, label: Label = None
    ) -> "dict[Label, list[TokenEstimate]]":
        """Return up to `count` tokens that best distinguish each class, or only the class `label`.

        Each has its count in the class, and the model's estimate of P(token | class).
        """
        from .strong_tokens import estimate_strongest_tokens

        with self._open_snapshot() as store:
            settings = self._get_settings(store)
            settings.check_takes_text(self._database.name)
            model = FittedModel(self._database, store, settings)
            return estimate_strongest_tokens(store, model, count, label)

    def audit(self) -> "list[Suspect]":
        """Return the learned messages that are probably mislabelled, the likeliest first."""
        from .audit import find_suspects

        with self._open_snapshot() as store, _open_base_scorer(self._get_base()) as base:
            settings = self._get_settings(store)
            settings.check_takes_text(self._database.name)
            model = FittedModel(self._database, store, settings)
            scorer = Scorer(model.classifier, store, base)
            return find_suspects(store, scorer, model.classes, settings.traits.is_calibrated)

    def info(self, tokens: int = 10) -> "Description":
        """Describe the model, with this many strong `tokens` per class, and check its integrity."""
        from .description import describe_model

        with self._open_snapshot() as store:
            return describe_model(store, self._get_settings(store), self.path, tokens)

    def prune(self, days: float | None = None, size: int | None = None) -> Counter[str]:
        """Forget what training last saw over `days` ago, then the oldest beyond `size` bytes.

        It raises `UsageError`, and changes nothing, if the rest would not work as a filter.
        """
        from .pruning import plan_pruning

        with self._open_snapshot() as store, _open_base_scorer(self._get_base()) as base:
            settings = self._get_settings(store)
            forget_dropped = plan_pruning(store, settings, days, size, base)
        return self._update_model(forget_dropped, settings, vacuum=True).outcomes

    def merge(self, *others: "SpamFilter | PathName") -> Counter[str]:
        """Add the messages of the models `others`. Of two labels, the higher in rank wins."""
        from ..storage.staging import stage_records

        models = [other if isinstance(other, SpamFilter) else SpamFilter(other) for other in others]
        if not models:
            return Counter()
        first = next((m for m in models if not m._read_summary().is_untrained), models[0])
        settings = self._adopt_settings(first.read_settings())
        base = self._adopt_base(first._read_summary().base_path)

        def merge_models(update: "ModelUpdate") -> None:
            for model in models:
                if self._is_same_model(model):
                    continue
                with model._open_snapshot() as other, stage_records(other.message_table) as staged:
                    if not other.summary.is_untrained:
                        settings.check_compatible(model._get_settings(other), model._database.name)
                    update.add_records(staged, is_merge=True)
                    update.add_facts(list(other.fact_table))
                    update.store.summary.adopt_table_schema(other.summary.table_schema)
                    token_texts = other.read_token_texts()
                update.store.add_token_texts(token_texts.items())

        return self._update_model(merge_models, settings, base=base).outcomes

    def export(self, file: IO[str]) -> None:
        """Write the model as JSON Lines to an open text `file`."""
        from ..storage.export import generate_export_lines

        _check_open_file(file, "export", "w")
        with self._open_snapshot() as store:
            lines = generate_export_lines(store, self._get_settings(store).is_bag)
            file.writelines(line + "\n" for line in lines)

    def import_(self, file: IO[str] | IO[bytes]) -> Counter[str]:
        """Add the messages of the export in an open `file`, as `merge` would."""
        from ..storage.export import ExportReader
        from ..storage.staging import stage_records

        _check_open_file(file, "import_", "r")
        reader = ExportReader(file, name := str(getattr(file, "name", "the export")))
        try:
            exported_settings = Settings.deserialize(reader.settings)
        except CorruptModelError:
            raise ModelError(f"{name}: not a spamnb export") from None
        settings = self._adopt_settings(exported_settings)
        settings.check_compatible(exported_settings, name)
        base = self._adopt_base(reader.base_path)

        def import_records(update: "ModelUpdate") -> None:
            update.add_records(staged, is_merge=True)
            update.add_facts(reader.facts)
            update.store.summary.adopt_table_schema(reader.table_schema)
            update.store.add_token_texts(reader.token_texts)

        with stage_records(reader.read_records(settings.is_bag)) as staged:
            return self._update_model(import_records, settings, base=base).outcomes

    def save(self, path: PathName) -> None:
        """Write the model to a file at `path`, which may replace a model but no other file."""
        with self._open_snapshot() as store:
            FileDatabase(path).replace_with(store.connection)

    def backup(self, path: PathName) -> None:
        """Like `save`, but verify the copy first, and let only its owner read `path`."""
        from ..storage.backup import write_backup

        self._check_copy_target(path)
        write_backup(self._database, path, FEATURE_VERSION)

    def restore(self, path: PathName) -> None:
        """Verify the backup or export at `path`, and replace the model with it."""
        from ..storage.backup import copy_verified, is_export

        source = SpamFilter(path)
        if is_export(path):
            source = SpamFilter(base=self._given_base)
            with open(path, "rb") as file:
                source.import_(file)
        source._check_copy_target(self.path)
        copy_verified(source._database, self._database, FEATURE_VERSION)

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("spam_cutoff", "ham_cutoff", "min_probability", *Choices._fields):
            raise AttributeError(f"{name} cannot be assigned; make a SpamFilter({name}={value!r})")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        location = "in memory" if self.path is None else repr(os.fspath(self.path))
        try:
            sizes = format_class_sizes(self.messages)
            return f"<SpamFilter {location}: {self.settings.algorithm} algorithm, {sizes}>"
        except (ModelError, UsageError) as error:
            return f"<SpamFilter {location}: {error}>"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's contents, and is restored as a copy in memory."""
        try:
            with self._database.open_read_transaction() as connection:
                contents = connection.serialize()
        except NoModelError:
            contents = b""
        return serialize_fields(self, _PICKLE_FIELDS) | {
            "contents": contents,
            "base": self._get_base(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(deserialize_fields(state, _PICKLE_FIELDS))
        self._warn = log_warning
        self._attach_database(None, MemoryDatabase(state["contents"]))

    def _check_copy_target(self, path: PathName | None) -> None:
        if any(_is_same_file(path, own_path) for own_path in self.list_model_paths()):
            raise UsageError(f"{path} is the same file as {self._database.name}, or as its base")

    def _attach_database(self, path: PathName | None, database: Database) -> None:
        self._path, self._database = path, database
        # There may be thousands of models over one base, so each keeps little in memory.
        self._cache = ModelCache(database, self._choices, cache_weights=self._given_base is None)
        self._recorded_base: SpamFilter | None = None

    def _get_base(self, summary: Summary | None = None) -> "SpamFilter | None":
        """Return the base that was given, or else the one that the model's `summary` records."""
        return self._given_base or self._find_base((summary or self._read_summary()).base_path)

    def _adopt_base(self, other_path: str | None) -> "SpamFilter | None":
        """Return the model's own base or, if it is new, the one at `other_path`."""
        summary = self._read_summary()
        return self._given_base or self._find_base(
            other_path if _accepts_new_settings(summary) else summary.base_path
        )

    def _find_base(self, path: str | None) -> "SpamFilter | None":
        if path is None:
            self._recorded_base = None
        elif not (os.path.isfile(path) and os.path.getsize(path)) or _is_same_file(path, self.path):
            raise ModelError(
                f"{self._database.name}: its base model {path or '(in memory)'} is missing; "
                "restore it, or give its path with --base"
            )
        elif not self._recorded_base or self._recorded_base.path != path:
            self._recorded_base = SpamFilter(path)
        return self._recorded_base

    @contextmanager
    def _open_store(self) -> Iterator[Store]:
        with self._database.open_read_transaction() as connection:
            yield Store(connection)

    @contextmanager
    def _open_snapshot(self) -> Iterator[Store]:
        with open_snapshot(self._database) as connection:
            yield Store(connection)

    def _read_summary(self) -> Summary:
        """Return the model's summary, which is empty if there is no model yet."""
        try:
            with self._open_store() as store:
                return store.summary
        except NoModelError:
            return Summary({})

    def _get_settings(self, store: Store) -> Settings:
        if _accepts_new_settings(store.summary) and self._choices.get_specified():
            return Settings.from_choices(self._choices)
        return load_settings(store.summary, self._choices, self._database.name)

    def _get_task(self, summary: Summary) -> str | None:
        return summary.task or self.settings.task or (SPAM_TASK if self._given_base else None)

    def _adopt_settings(self, other: Settings) -> Settings:
        """Return the model's own settings or, if it is new, the `other` ones."""
        is_new = _accepts_new_settings(self._read_summary())
        return other.apply_choices(self._choices) if is_new else self.read_settings()

    def _is_same_model(self, other: "SpamFilter") -> bool:
        if self.path is None or other.path is None:
            return self is other
        return os.path.exists(self.path) and os.path.samefile(self.path, other.path)

    def _open_sources(
        self, sources: Sequence[object], spam: Paths, ham: Paths, sent: Paths
    ) -> "Sources":
        from ..sources.options import ReadOptions
        from ..sources.reader import Sources

        paths = [source for source in sources if isinstance(source, (str, os.PathLike))]
        if len(paths) < len(sources):
            raise UsageError("train takes paths; for texts, use learn(texts, labels)")
        directory_classes, detect_topics = self.get_directory_policy()
        exclude = self.list_model_paths()
        options = ReadOptions(
            spam=spam,
            ham=ham,
            sent=sent,
            directory_classes=directory_classes,
            detect_topics=detect_topics,
            exclude=exclude,
        )
        return Sources(paths, options, self._warn)

    def _learn_stream(
        self,
        stream: DocumentStream,
        executor: Executor | None,
        origin: LabelOrigin | None = None,
        sender_update: "SenderUpdate | None" = None,
    ) -> Counter[str]:
        from .training import TrainingRun

        summary, settings = self._read_summary(), self.settings
        settings.check_takes_text(self._database.name)
        base = self._get_base(summary)
        model_profile = get_model_profile(base._read_summary() if base else summary)

        def make_plan(profile: InputProfile) -> tuple[Settings, DocumentEncoder]:
            is_new = _accepts_new_settings(summary) and not base
            planned = (
                complete_settings(settings, profile, stream.label_type) if is_new else settings
            )
            return planned, DocumentEncoder.for_training(planned, model_profile, profile)

        def check_classes(classes: list[str]) -> None:
            self._check_classes(classes, settings, summary)

        def encode(plan: tuple[Settings, DocumentEncoder]) -> tuple[TrainingRun, InputProfile]:
            run = TrainingRun(stream, plan[1], origin, summary, check_classes, executor)
            return run, run.profile

        def apply_run(update: "ModelUpdate") -> None:
            run.apply(update)
            _store_table_schema(update.store.summary, stream.table_schema)
            if sender_update and settings.parses_mail and update.store.is_spam_task:
                sender_update.apply(update)

        run, final_plan = encode_whole_input(stream, make_plan, encode)
        update = self._update_model(apply_run, final_plan[0], run.record_count)
        for source in update.conflicts:
            self._warn(f"{source or 'a message'}: found under two labels, so it is not learned")
        return update.outcomes + (sender_update.outcomes if sender_update else Counter())

    def _check_classes(self, classes: list[str], settings: Settings, summary: Summary) -> None:
        """Refuse a third class, which would make a mail filter unusable by `filter`."""
        has_both = summary.is_spam_task and all(summary.class_sizes[: len(BINARY_CLASSES)])
        is_mail_filter = has_both and get_model_profile(summary).has_mail
        has_base = self._given_base or summary.base_path is not None
        is_deployed = has_base or (is_mail_filter and self.path and settings.traits.is_calibrated)
        other_classes = classes[len(BINARY_CLASSES) :]
        if other_classes and (is_deployed or settings.task == SPAM_TASK):
            raise UsageError(
                f"{self._database.name} filters mail as spam or ham, but a message is labelled "
                f"{other_classes[0]!r}; for other classes, train a new model"
            )

    def _train_feature_table(self, sources: "Sources", settings: Settings) -> Counter[str]:
        from ..storage.staging import stage_records
        from .feature_tables import encode_rows

        def add_rows(update: "ModelUpdate") -> None:
            update.add_records(staged)
            _store_table_schema(update.store.summary, sources.table_schema)

        rows = sources.read_feature_rows()
        columns = self._read_feature_columns() or list(rows[0].values)
        with stage_records(encode_rows(rows, columns, settings)) as staged:
            return self._update_model(add_rows, settings).outcomes

    def _classify_feature_table(self, sources: "Sources") -> list[Verdict]:
        from .feature_tables import FittedTableModel

        with self._open_snapshot() as store:
            model = FittedTableModel(store, self._get_settings(store), self._database.name)
        return model.classify_rows(sources.read_feature_rows(model.columns), self.cutoffs)

    def _read_feature_columns(self) -> list[str] | None:
        from .feature_tables import read_columns

        try:
            with self._open_store() as store:
                return read_columns(store)
        except NoModelError:
            return None

    def _identify_messages(
        self, messages: Any, settings: Settings, executor: Executor | None, as_sent: bool = False
    ) -> tuple[list[bytes], list[tuple[bytes, bytes]]]:
        """Return the identities of `messages`, and pairs of an identity and an alias.

        as_sent: the identity that a message has as sent mail is an alias too.
        """
        if inputs.is_sources(messages) and not settings.traits.takes_text:
            from .feature_tables import compute_row_identity

            rows = messages.read_feature_rows(self._read_feature_columns())
            return list(map(compute_row_identity, rows)), []
        settings.check_takes_text(self._database.name)
        encoder = DocumentEncoder.for_scoring(settings, get_model_profile(self._read_summary()))
        identities: list[bytes] = []
        aliases: list[tuple[bytes, bytes]] = []
        stream = inputs.stream_unlabelled(messages, number_repeats=True)
        identify = partial(identify_batch, encoder, as_sent)
        sources: list[str] = []
        for names, (joined, batch_aliases) in stream.map_batches(identify, executor):
            batch = [joined[i : i + IDENTITY_BYTES] for i in range(0, len(joined), IDENTITY_BYTES)]
            identities += batch
            aliases += [(batch[row], alias) for row, alias in batch_aliases]
            sources += names if encoder.is_textbook else ()
        if sources:
            from .copies import number_copies

            identities = number_copies(b"".join(identities), sources).tolist()
        return identities, aliases

    def _update_model(
        self,
        apply: "Callable[[ModelUpdate], None]",
        settings: Settings,
        message_count: int | None = None,
        vacuum: bool = False,
        base: "SpamFilter | None" = None,
    ) -> "ModelUpdate":
        """Run `apply` in a transaction: incrementally, if `message_count` is known and small.

        base: the base of a new model that adopts another's.
        """
        from .transactions import MAX_INCREMENTAL_MESSAGES, run_update

        limit = MAX_INCREMENTAL_MESSAGES
        # In memory nobody waits, and refitting topics for each batch would take quadratic time.
        if self.path is None and settings.has_topic_features:
            tenth = self._read_summary().message_count // 10
            limit = max(limit, min(tenth, _MAX_INCREMENTAL_TOPIC_MESSAGES))
        is_small = message_count is not None and message_count <= limit
        is_incremental = is_small and settings.traits.is_incremental
        base = base or self._get_base()

        def apply_with_base(update: "ModelUpdate") -> None:
            if base:
                path = os.path.abspath(base.path) if base.path else ""
                update.store.summary.base_path = path or update.store.summary.base_path or ""
            apply(update)

        with _open_base_scorer(base, 0 if is_incremental else math.inf) as scorer:
            return run_update(
                self._database, apply_with_base, settings, scorer, is_incremental, vacuum
            )

    def _get_encoder(self) -> MailEncoder:
        """Return the encoder for scoring, and look up the base that `_open_scorer` then uses."""
        if not (base := self._given_base):
            model = self._cache.get_model()
            if not (base := self._find_base(model.summary.base_path)):
                return MailEncoder(model.encoder, model.sender_index.has_rules)
        return MailEncoder(base._cache.get_model().encoder, self._has_sender_rules())

    def _list_sender_indexes(self) -> list[SenderIndex]:
        """Return that of the model, if it exists, and then that of any base."""
        models = filter(None, (self, self._given_base or self._recorded_base))
        return list(filter(None, (model._cache.get_sender_index() for model in models)))

    def _has_sender_rules(self) -> bool:
        return any(index.has_rules for index in self._list_sender_indexes())

    def _classify_encoded(
        self, mail: EncodedMail, encoder: DocumentEncoder, sources: Sequence[str]
    ) -> list[Verdict]:
        with self._open_scorer(len(mail.documents.X.indices)) as (model, scorer):
            old, new = encoder.feature_set, model.encoder.feature_set
            if old != new and replace(new, tokenizer=old.tokenizer) != old:
                raise ModelError(
                    f"{self._database.name}: the model's feature set changed from {old.name} to "
                    f"{new.name} during classification; retry"
                )
            scores = mail.documents.compute_scores(scorer)
        verdicts = model.make_verdicts(scores, sources, self.cutoffs, scorer.base is not None)
        if mail.senders and model.summary.is_spam_task:
            for row, reason in find_reasons(mail, self._list_sender_indexes()).items():
                verdicts[row] = self.cutoffs.apply_rule(verdicts[row], reason)
        return verdicts

    @contextmanager
    def _open_scorer(
        self, lookup_count: float, needs_counts: bool = False
    ) -> Iterator[tuple[FittedModel, Scorer]]:
        """Like `ModelCache.open_scorer`, over the base. Without a model, it yields the base's."""
        with ExitStack() as stack:
            if not (base_filter := self._given_base or self._recorded_base):
                yield stack.enter_context(self._cache.open_scorer(lookup_count, None, needs_counts))
                return
            base_model, base = stack.enter_context(
                base_filter._open_as_base(lookup_count, needs_counts)
            )
            try:
                model, scorer = stack.enter_context(
                    self._cache.open_scorer(lookup_count, base, needs_counts)
                )
            except NoModelError:
                model, scorer = base_model, base
            if model.settings != base_model.settings and (
                mismatch := model.settings.describe_mismatch(base_model.settings)
            ):
                raise ModelError(f"{self._database.name}: its base was {mismatch}")
            yield model, scorer

    @contextmanager
    def _open_as_base(
        self, lookup_count: float, needs_counts: bool = False
    ) -> Iterator[tuple[FittedModel, Scorer]]:
        with self._cache.open_scorer(lookup_count, None, needs_counts) as (model, scorer):
            if not (model.settings.traits.is_calibrated and model.summary.is_spam_task):
                raise ModelError(
                    f"{self._database.name}: a base must be a default or nbsvm model of "
                    "spam and ham"
                )
            yield model, scorer


@contextmanager
def _open_base_scorer(
    base: SpamFilter | None, lookup_count: float = math.inf
) -> Iterator[Scorer | None]:
    with ExitStack() as stack:
        yield stack.enter_context(base._open_as_base(lookup_count))[1] if base else None


def _store_table_schema(summary: Summary, schema: TableSchema | None) -> None:
    """The first table's schema stays, until the user names other text columns."""
    if schema and (schema.is_declared or not summary.table_schema):
        summary.table_schema = schema.serialize()


def _accepts_new_settings(summary: Summary) -> bool:
    """Sender rules may precede the first training, which chooses the settings."""
    return summary.is_untrained and summary.base_path is None


def _is_same_file(first: PathName | None, second: PathName | None) -> bool:
    if not (first and second):
        return False
    return get_file_id(os.path.realpath(first)) == get_file_id(os.path.realpath(second))


def _check_open_file(file: object, method: str, mode: str) -> None:
    if isinstance(file, (str, bytes, os.PathLike)):
        raise UsageError(
            f"{method} takes an open file, as in: with open({os.fsdecode(file)!r:.80}, {mode!r}) "
            f"as file: model.{method}(file)"
        )
    if mode == "w" and isinstance(file, (io.RawIOBase, io.BufferedIOBase)):
        raise UsageError("export writes text, so open the file with 'w', not 'wb'")
