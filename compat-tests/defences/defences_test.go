//go:build compat && slow

package defences

// The simulation stops at the first seed that shows a fault.
var simulation = check{"replica", "TestEveryElectableReplicaHoldsEveryCommittedRecord", "-seeds=1000"}

const lostRecord = "lacks the committed record|shows another record|where it is not committed"

var defences = []defence{
	// Replication.
	{
		name: "the watermark stands still below the minimum ISR", file: "replica/internal/isr/tracker.go",
		sound: "if len(t.state.ISR) < t.state.MinISR {", broken: "if false {",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "the watermark waits for an unconfirmed member of the ISR", file: "replica/internal/isr/tracker.go",
		sound: " || t.proposal != nil && slices.Contains(t.proposal.ISR, id)", broken: "",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a follower joins the ISR only from the start of the epoch", file: "replica/internal/isr/tracker.go",
		sound: "f.End >= max(t.HighWatermark, t.EpochStart)", broken: "f.End >= t.HighWatermark",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a follower cuts by epoch and not at its watermark", file: "replica/follow.go",
		sound: "cut := leaders.End", broken: "cut := min(leaders.End, p.highWatermark)",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a diverged fetch is no progress", file: "replica/read.go",
		sound: "if end.Epoch < o.LastFetchedEpoch || end.End < o.Offset {", broken: "if o.Offset > bounds.End {",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a fetch of an earlier leader epoch is fenced", file: "replica/partition.go",
		sound: "case epoch != AnyEpoch && epoch < p.state.LeaderEpoch:", broken: "case false:",
		check: check{dir: "replica", test: "TestFetchOfAnotherLeaderEpochIsRefusedAndIsNoProgress"}, complaint: "want FENCED_LEADER_EPOCH",
	},
	{
		name: "a waiting produce is tied to its leader epoch", file: "replica/append.go",
		sound: "err := p.await(ctx, r.leaderEpoch,", broken: "err := p.await(ctx, AnyEpoch,",
		check: check{dir: "replica", test: "TestAppendIsNotAcknowledgedByALaterEpochsRecords"}, complaint: "want NOT_LEADER",
	},
	{
		name: "a retry waits for its original to be committed", file: "replica/append.go",
		sound: "needsCopies: o.AcksAll &&", broken: "needsCopies: o.AcksAll && !a.Duplicate &&",
		check: simulation, complaint: "where it is not committed",
	},
	{
		name: "a new leader makes up for a DeleteRecords that it missed", file: "replica/partition.go",
		sound: "deleted := p.state.Deleted; deleted.Offset > 0 {", broken: "deleted := p.state.Deleted; false {",
		check: simulation, complaint: "leads with records that were deleted",
	},

	// Elections.
	{
		name: "a replica is not trusted after an unclean restart", file: "coordinator/controller/brokers.go",
		sound: "case last.Epoch != cleanEpoch || last.Lost == metadata.LostTail:", broken: "case false:",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "only the run that caught up joins the ISR", file: "coordinator/controller/reports.go",
		sound: "return !image.LiveRun(run)", broken: "return !image.Live(run.ID)",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a change to the ISR is dropped once the epoch has moved", file: "coordinator/controller/reports.go",
		sound: " && p.Epoch == r.Epoch", broken: "",
		check: check{dir: "coordinator/controller", test: "TestDelayedChangeToTheISRIsDropped"}, complaint: "got .* ISR:\\[1 3\\]",
	},
	{
		name: "eligibility ends when the watermark moves on", file: "coordinator/controller/election.go",
		sound: "if len(p.ISR) >= p.MinISR {", broken: "if false {",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "an election by the longest log waits for enough logs", file: "coordinator/controller/election.go",
		sound: "if reported < len(trusted) && waited < p.MinISR {", broken: "if reported == 0 {",
		check: simulation, complaint: lostRecord,
	},
	{
		name: "a reassignment keeps enough copies", file: "coordinator/controller/reassignment.go",
		sound: "if staying > 0 && staying >= min(", broken: "if staying > 0 || staying >= min(",
		check: check{dir: "coordinator/controller", test: "TestReassignmentLeavesNoFewerFullCopiesThanItMust"}, complaint: "want leader=1",
	},

	// The log.
	{
		name: "a retry is stored once", file: "log/internal/producer/check.go",
		sound: "if b.ProducerID() < 0 {", broken: "if !b.Transactional() {",
		check: simulation, complaint: "is committed at offsets",
	},
	{
		name: "recovery checks the CRC", file: "log/internal/segment/scan.go",
		sound: "if got != want {", broken: "if false && got != want {",
		check: check{dir: "log", test: "TestRecoveryKeepsTheWholeBatchesOfATornTail"}, complaint: "bounds: got",
	},
	{
		name: "the name of a new segment is synced", file: "log/sync.go",
		sound: "if names && err == nil {", broken: "if names && false {",
		check: check{dir: "log", test: "TestCrashAtEveryDiskCallLosesNothingPromised"}, complaint: "before .* ends at",
	},
	{
		name: "an old leader's last batches are remembered", file: "log/internal/producer/overtaken.go",
		sound: "if s.batches[0].LastOffset < keepBelow {", broken: "if false {",
		check: check{dir: "log", test: "TestRetryOfAnOldLeadersLastBatchesIsKnownBehindTheNextLeaders"}, complaint: "sent sequence",
	},
	{
		name: "a batch that was not acknowledged is remembered", file: "replica/append.go",
		sound: "p.log.Doubt(r.end)", broken: "",
		check: check{dir: "replica", test: "TestBatchThatWasNotAcknowledgedIsKnownAfterLaterOnesPassedItsRetry"}, complaint: "sent sequence",
	},
	{
		name: "a failed sync is never tried again", file: "log/sync.go",
		sound: "l.syncErr = err", broken: "",
		check: check{dir: "log", test: "TestErrorAtEveryDiskCallLosesNothingPromised"}, complaint: "Op:sync .* is damaged",
	},
	{
		name: "a tombstone waits for every replica", file: "log/internal/sieve/sieve.go",
		sound: " && r.Offset < s.options.CompactedEverywhere", broken: "",
		check: check{dir: "log", test: "TestTombstoneStaysUntilEveryReplicaHasCompactedIt"}, complaint: "records: got",
	},
	{
		name: "compaction stops at the last stable offset", file: "log/transactions.go",
		sound: "return horizon, l.stable(horizon.Committed)", broken: "return horizon, horizon.Committed",
		check: check{dir: "log", test: "TestCompactionStopsAtTheStableOffsetAndAbortedRecordsReplaceNothing"}, complaint: "compacted while it is open",
	},

	// Transactions and groups.
	{
		name: "a marker voids the check that a batch has passed", file: "log/internal/producer/check.go",
		sound: "case markersEnd > terms.VerifiedAt:", broken: "case markersEnd < 0:",
		check: check{dir: "log", test: "TestMarkerBetweenTheCheckAndTheAppendVoidsTheGuard"}, complaint: "want INVALID_TXN_STATE",
	},
	{
		name: "read_committed stops at the last stable offset", file: "replica/read.go",
		sound: "limit = fetched.LastStable", broken: "",
		check: check{dir: "replica", test: "TestAVerdictCountsOnlyOnceItsMarkerIsReplicated"}, complaint: "with 1 replicated",
	},
	{
		name: "a decision is replicated before anybody hears of it", file: "coordinator/internal/journal/journal.go",
		sound: "case first && receipt.Done():", broken: "case first:",
		check: check{dir: "coordinator/txn", test: "TestNobodyHearsOfADecisionBeforeItIsReplicated"}, complaint: "without waiting",
	},
	{
		name: "only a current member commits offsets", file: "coordinator/group/internal/classic/group.go",
		sound: "if generation < 0 && g.state == Empty {", broken: "if generation < g.generation {",
		check: check{dir: "coordinator/group", test: "TestZombieCannotOverwriteItsSuccessor"}, complaint: "want UNKNOWN_MEMBER_ID",
	},
}
