"""One update of a model: records are added and removed, and the counts follow exactly."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property

import numpy as np

from ..arrays import Array, Integers
from ..errors import CorruptModelError, UsageError
from ..labels.encoding import encode_labels, match_class_names
from ..labels.names import SPAM_INDEX
from ..labels.policy import (
    UNSUPPORTED_LABELS,
    Evidence,
    LabelOrigin,
    choose_evidence,
    get_rank,
    update_evidence,
)
from . import cells
from .fact_table import HAM_FACTS, OWN_VERDICT, SENT_FACTS, Fact
from .records import MessageRecord, RecordBatch, batch_records, unpack_features
from .staging import StagedRecords
from .store import Store

# An outdated record is the same message if it has the same source, and this fraction of the keys.
_MIN_KEY_OVERLAP = 0.3


class ModelUpdate:
    """Changes `store` within a transaction. End with `flush_counts`.

    feature_version: the current version; a record with older features is replaced on retraining.
    is_incremental: also list the `added` and `removed` records, and log them for a bulk run.

    `outcomes` counts what happened to the messages, and `conflicts` has the sources of those that
    came with two labels.
    """

    def __init__(self, store: Store, feature_version: int, is_incremental: bool) -> None:
        self.store, self._table, self._summary = store, store.message_table, store.summary
        self._feature_version, self.is_incremental = feature_version, is_incremental
        self.outcomes: Counter[str] = Counter()
        self.conflicts: list[str] = []
        self.added: list[MessageRecord] = []
        self.removed: list[MessageRecord] = []
        self.has_added = self.has_removed = False
        self._added_cells, self._removed_cells = cells.CellAccumulator(), cells.CellAccumulator()

    def add_records(self, staged: StagedRecords, is_merge: bool = False) -> None:
        """Add the `staged` records of a run, except for messages that have two labels in it.

        A record of weight 0 is not added, and removes the stored record of its message.

        is_merge: they come from another model, with the times when they were labelled there.
        """
        was_empty, stop = not self._summary.message_count, 0
        known_names = set(self._summary.nonempty_classes)
        for records in staged.headers:
            if not known_names.issuperset(records.classes):
                records.classes = match_class_names(records.classes, known_names)
            self._resolve_aliases(records)
            self._apply_own_verdicts(records)
        is_duplicate, is_conflicting, has_two_labels = staged.find_duplicates()
        with self._table.defer_index() if was_empty and not self.is_incremental else nullcontext():
            for records in staged:
                batch = slice(stop, stop := stop + len(records))
                conflicting_rows = np.flatnonzero(is_conflicting[batch])
                self.conflicts += [records.sources[row] for row in conflicting_rows.tolist()]
                # A message that is in two folders at once has not moved.
                records.locations = np.where(has_two_labels[batch], 0, records.locations)
                mask = ~(is_duplicate[batch] | is_conflicting[batch])
                is_new = mask.copy()
                if not was_empty:
                    self._mark_seen(records, conflicting_rows)
                    self._reconcile_with_table(records, mask, is_new, is_merge)
                self._omit_unsupported(records, mask, is_new)
                is_zero = records.weights == 0
                self._count_outcome("zero_weight", int((is_new & is_zero).sum()))
                self._count_outcome("learned", int((is_new & ~is_zero).sum()))
                self.remove_facts(records.identities[mask & is_zero].tolist(), HAM_FACTS)
                mask &= ~is_zero
                self._log_changes(records.identities[mask].tolist() if self.is_incremental else ())
                self._insert_records(records, mask)
        if not self._summary.message_count and any(not r.weights.all() for r in staged.headers):
            raise UsageError("every weight is 0, so the model would be empty; nothing was changed")
        self._count_outcome("known", int((is_duplicate & ~is_conflicting).sum()))
        self._count_outcome("conflicting", int((is_conflicting & ~is_duplicate).sum()))

    def add_facts(self, facts: Sequence[Fact]) -> None:
        """Add `facts`, or confirm them."""
        self._log_changes({fact.identity for fact in facts})
        self.store.fact_table.add_facts(facts)
        if any(fact.name != OWN_VERDICT for fact in facts):
            self.store.start_revision()

    def remove_facts(self, identities: Sequence[bytes], names: Iterable[str]) -> set[bytes]:
        """Remove the facts of `identities` with any of `names`. Return those that had one."""
        table = self.store.fact_table
        if not (names := tuple(table.find_names(names))):
            return set()
        self._log_changes(identities)
        if removed := {identity for identity in identities if table.delete_facts(identity, names)}:
            self.store.start_revision()
        return removed

    def expire_facts(self, time: float) -> None:
        """Remove the own verdicts and the sent mail that training last saw before `time`."""
        if self.store.fact_table.delete_expired(time):
            self.store.start_revision()

    def forget_messages(
        self, identities: Sequence[bytes], aliases: Sequence[tuple[bytes, bytes]] = ()
    ) -> None:
        """Remove the records and sender facts of `identities`, and of the `aliases` of each."""
        candidates = [*identities, *(alias for _, alias in aliases)]
        found = self._remove_records(candidates)
        found |= self.remove_facts(candidates, (*HAM_FACTS, *SENT_FACTS))
        removed = found.intersection(identities)
        removed.update(identity for identity, alias in aliases if alias in found)
        self._count_outcome("forgotten", len(removed))
        self._count_outcome("unknown", len(identities) - len(removed))

    def replay_changes(self, other: Store, identities: list[bytes]) -> None:
        """Repeat the changes to `identities` that were made in `other` during this bulk run."""
        states, replaced, records = self._table.get_label_states(identities), [], []
        for identity in identities:
            old_facts = self.store.fact_table.get_facts(identity)
            self.remove_facts([identity], {fact.name for fact in old_facts})
            self.add_facts(other.fact_table.get_facts(identity))
            record, state = other.message_table.get_record(identity), states.get(identity)
            if record and state:
                evidence = Evidence(record.label, record.learned_at, record.origin)
                if choose_evidence(state.evidence, evidence) is not evidence:
                    continue
            replaced.append(identity)
            records += [record] if record else []
        self._remove_records(replaced)
        self.restore_records(records)

    def restore_records(self, records: Iterable[MessageRecord]) -> None:
        """Insert `records`, none of whose identities is in the table."""
        for batch in batch_records(records):
            self._insert_records(RecordBatch.from_records(batch), np.ones(len(batch), bool))

    def flush_counts(self) -> None:
        """Bring the count table up to date with the message table."""
        table, added, removed = (
            self.store.count_table,
            self._added_cells.runs,
            self._removed_cells.runs,
        )
        self._added_cells, self._removed_cells = cells.CellAccumulator(), cells.CellAccumulator()
        if runs := added + removed:
            for batch in cells.split_by_key(runs, table.estimate_read_cost(sum(map(len, runs)))):
                added_runs, removed_runs = batch[: len(added)], batch[len(added) :]
                table.update_cells(cells.sum_cells(added_runs), cells.sum_cells(removed_runs))

    def _count_outcome(self, outcome: str, count: int) -> None:
        self.outcomes[outcome] += count
        if not self.outcomes[outcome]:
            del self.outcomes[outcome]

    def _log_changes(self, identities: Iterable[bytes]) -> None:
        if self.is_incremental:
            self._table.log_changes(identities)

    def _resolve_aliases(self, records: RecordBatch) -> None:
        """Adopt each alias that is in the table.

        If a message is stored twice, drop the alias, unless that record is a correction.
        """
        stored = self._table.get_label_states(list(records.aliases.values()))
        if rows := [row for row, alias in records.aliases.items() if alias in stored]:
            records.identities = records.identities.copy()
        for row in rows:
            identity, alias = records.identities[row].tobytes(), records.aliases[row]
            record = self._table.get_record(identity)
            if record and stored[alias].evidence.origin != LabelOrigin.CORRECTION:
                self._remove_records([alias])
            else:
                self._remove_records([identity] if record else ())
                records.identities[row] = alias

    def _apply_own_verdicts(self, records: RecordBatch) -> None:
        """Give the origin `OWN_VERDICT` to the `records` that a sweep put in the junk folder."""
        is_junk = (records.origins == LabelOrigin.MAILBOX) & (records.labels == SPAM_INDEX)
        facts = []
        for row in np.flatnonzero(is_junk).tolist():
            if (identity := records.identities[row].tobytes()) in self._own_verdicts:
                records.origins[row], records.locations[row] = LabelOrigin.OWN_VERDICT, 0
                facts.append(Fact(OWN_VERDICT, identity, float(records.seen_at[row])))
        self.store.fact_table.add_facts(facts)

    @cached_property
    def _own_verdicts(self) -> set[bytes]:
        return self.store.fact_table.get_identities(OWN_VERDICT)

    def _mark_seen(self, records: RecordBatch, rows: Integers) -> None:
        """Advance the `seen_at` of those `records` at `rows` that are in the table."""
        times = dict(
            zip(records.identities[rows].tolist(), records.seen_at[rows].tolist(), strict=True)
        )
        stored = self._table.get_label_states(list(times))
        self._table.update_seen_times(stored, map(times.__getitem__, stored))

    def _omit_unsupported(self, records: RecordBatch, mask: Array, is_new: Array) -> None:
        """Clear both masks for each new record whose label there is no evidence for."""
        for origin, unsupported in UNSUPPORTED_LABELS.items():
            is_omitted = is_new & (records.origins == origin)
            self._count_outcome(unsupported.outcome, int(is_omitted.sum()))
            mask[is_omitted] = is_new[is_omitted] = False

    def _reconcile_with_table(
        self, records: RecordBatch, mask: Array, is_new: Array, is_merge: bool
    ) -> None:
        """Apply the labelling policy to the `records` in `mask` that are in the table.

        Clear `is_new` for them. Either clear `mask` too, or remove the stored record.
        """
        rows = np.flatnonzero(mask)
        identities = records.identities.take(rows).tolist()
        states = self._table.get_label_states(identities)
        versions = records.feature_versions.take(rows).tolist()
        decide = choose_evidence if is_merge else update_evidence
        has_counts, weights = self.store.has_counts, records.weights.tolist()
        replaced, replacements, kept_rows = [], {}, []
        for row, identity, found, version in zip(
            rows.tolist(), identities, records.get_evidence(rows), versions, strict=True
        ):
            if not (state := states.get(identity)):
                if not (
                    self._outdated and (identity := self._find_outdated_identity(records, row))
                ):
                    continue
                state = self._table.get_label_states([identity])[identity]
            stored, is_outdated = state.evidence, has_counts and version > state.feature_version
            decided = decide(stored, found)
            outcome = _describe_outcome(stored, found, decided, is_outdated)
            # A weight is adopted only together with its label.
            if not (decided is found if is_merge else decided.label == found.label):
                weights[row] = records.weights[row] = state.weight
            if is_reweighted := weights[row] != state.weight:
                decided = decided._replace(time=max(decided.time, found.time))
                outcome = "reweighted" if outcome == "known" else outcome
            self.outcomes[outcome if weights[row] else "forgotten"] += 1
            if is_outdated or is_reweighted or decided.label != stored.label:
                replaced.append(identity)
                replacements[row] = decided
            else:
                kept_rows.append(row)
                if decided != stored:
                    self._table.update_evidence(identity, decided)
        kept = records.identities[kept_rows].tolist()
        self._table.update_seen_times(kept, records.seen_at[kept_rows].tolist())
        self._log_changes(kept)
        # Training may have seen a message here more recently than in the other model.
        old_records = filter(None, map(self._table.get_record, replaced if is_merge else ()))
        seen_times = {record.identity: record.seen_at for record in old_records}
        self._remove_records(replaced)
        self._table.update_seen_times(seen_times, seen_times.values())
        mask[kept_rows] = is_new[[*kept_rows, *replacements]] = False
        if replacements:
            records.set_evidence(replacements)

    @cached_property
    def _outdated(self) -> dict[str, bytes]:
        """The identities of the records with outdated features, by source. Bulk runs only."""
        has_outdated = self._summary.count_outdated(self._feature_version) and self.store.has_counts
        if has_outdated and not self.is_incremental:
            return self._table.get_outdated_by_source(self._feature_version)
        return {}

    def _find_outdated_identity(self, records: RecordBatch, row: int) -> bytes | None:
        """Find the record that an older parser stored for this message, under another identity."""
        identity = self._outdated.pop(records.sources[row], None)
        old = self._table.get_record(identity) if identity else None
        if not old or old.feature_version >= records.feature_versions[row]:
            return None
        new_keys = records.unpack_rows(np.array([row])).indices
        old_keys = unpack_features([old.features], [old.feature_version]).indices
        min_overlap = _MIN_KEY_OVERLAP * min(len(new_keys), len(old_keys))
        has_same_label = old.label == records.classes[records.labels[row]]
        return (
            identity
            if has_same_label and np.isin(new_keys, old_keys).sum() >= min_overlap
            else None
        )

    def _insert_records(self, records: RecordBatch, mask: Array) -> None:
        if not len(rows := np.flatnonzero(mask)):
            return
        self._table.insert_records(records, rows)
        was_seen_later = mask & (records.seen_at > records.learned_at)
        self._table.update_seen_times(
            records.identities[was_seen_later].tolist(), records.seen_at[was_seen_later].tolist()
        )
        latest = float(records.learned_at.take(rows).max())
        self._summary.last_learned = max(self._summary.last_learned or 0, latest)
        self.has_added = True
        if self.is_incremental:
            self.added += filter(
                None, map(self._table.get_record, records.identities[mask].tolist())
            )
        if records.cells is None or 2 * len(rows) < len(records):
            self._count_records(records, rows, +1)
            return
        # A worker has summed the whole batch, so only the omitted records need counting here.
        self._added_cells.add(cells.renumber_classes(records.cells, self._add_classes(records)))
        self._update_summary(records, np.arange(len(records)), +1)
        if len(rows) < len(records):
            self._count_records(records, np.flatnonzero(~mask), -1)

    def _remove_records(self, identities: Iterable[bytes]) -> set[bytes]:
        """Remove the records of `identities`, and return the identities that had one."""
        distinct, removed = dict.fromkeys(identities), set()
        self._log_changes(distinct)
        for batch in batch_records(filter(None, map(self._table.get_record, distinct))):
            for record in batch:
                self._table.delete_record(record.identity)
                removed.add(record.identity)
            try:
                records = RecordBatch.from_records(batch)
            except (TypeError, ValueError):
                raise CorruptModelError("a message cannot be read") from None
            self._count_records(records, np.arange(len(batch)), -1)
            self.removed += batch if self.is_incremental else ()
            self.has_removed = True
        return removed

    def _count_records(self, records: RecordBatch, rows: Integers, sign: int) -> None:
        labels = self._update_summary(records, rows, sign)
        if self.store.has_counts:
            accumulator = self._added_cells if sign > 0 else self._removed_cells
            accumulator.add(cells.count_cells(records.unpack_rows(rows), labels))

    def _update_summary(self, records: RecordBatch, rows: Integers, sign: int) -> Integers:
        """Add or subtract the `records` at `rows`, and return their class indices in the model."""
        summary = self._summary
        labels = self._add_classes(records).take(records.labels.take(rows))
        sizes = summary.class_sizes + sign * np.bincount(labels, minlength=len(summary.classes))
        summary.class_sizes = sizes.tolist()
        summary.mail_count += sign * int(records.is_mail.take(rows).sum())
        summary.weighted_count += sign * int((records.weights.take(rows) != 1).sum())
        version_counts = summary.version_counts
        for version, count in Counter(records.feature_versions.take(rows).tolist()).items():
            version_counts[str(version)] = version_counts.get(str(version), 0) + sign * count
        return labels

    def _add_classes(self, records: RecordBatch) -> Integers:
        """Add the new classes of `records` to the model, and return the index of each class."""
        summary, known = self._summary, set(self._summary.classes)
        new_classes = [name for name in dict.fromkeys(records.classes) if name not in known]
        summary.classes += new_classes
        summary.class_sizes += [0] * len(new_classes)
        cells.check_class_count(len(summary.classes))
        return encode_labels(records.classes, summary.classes)


def _describe_outcome(
    stored: Evidence, found: Evidence, decided: Evidence, is_outdated: bool
) -> str:
    if decided.label != stored.label:
        return "moved"
    if found.origin in UNSUPPORTED_LABELS:
        return UNSUPPORTED_LABELS[found.origin].outcome
    if found.label != stored.label and get_rank(found.origin) < get_rank(decided.origin):
        return "held"
    return "updated" if is_outdated else "known"
