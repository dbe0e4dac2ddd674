package replica

import (
	"slices"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
)

// occasion is something that a run must get to, or its checks show little.
type occasion int

const (
	acknowledgedWrite occasion = iota
	recognisedRetry
	standstill
	zombieWrite
	lostMessage
	repeatedMessage
	staleCommit
	lostStoreReply
	lateCommit
	electionInISR
	electionOfEligible
	electionByLongestLog
	lostTail
	truncation
	startOver
	wipedDisk
	supersededRun
	reportedDamage
	endedReassignment
	occasions
)

var occasionNames = [occasions]string{
	acknowledgedWrite:    "writes acknowledged with acks=all",
	recognisedRetry:      "retries recognised",
	standstill:           "writes refused below the minimum",
	zombieWrite:          "writes taken by a deposed leader",
	lostMessage:          "messages lost",
	repeatedMessage:      "messages repeated",
	staleCommit:          "commits refused for their revision",
	lostStoreReply:       "commits whose reply was lost",
	lateCommit:           "commits that landed after their timeout",
	electionInISR:        "elections in the ISR",
	electionOfEligible:   "elections of an eligible replica",
	electionByLongestLog: "elections by the longest log",
	lostTail:             "logs that came back shorter",
	truncation:           "truncations by a follower",
	startOver:            "followers that began anew at the leader's start",
	wipedDisk:            "disks wiped",
	supersededRun:        "runs that found themselves superseded",
	reportedDamage:       "replicas found damaged",
	endedReassignment:    "reassignments that dropped a replica",
}

func (s *simulation) countChange(before, after *metadata.Partition) {
	switch leader := after.Leader; {
	case leader == before.Leader || leader == metadata.NoBroker:
	case slices.Contains(before.ISR, leader):
		s.reached[electionInISR]++
	case slices.Contains(before.Eligible, leader):
		s.reached[electionOfEligible]++
	case len(before.Ends) > 0:
		s.reached[electionByLongestLog]++
	}
	if len(after.Damaged) > len(before.Damaged) {
		s.reached[reportedDamage]++
	}
	if len(after.Replicas) < len(before.Replicas) {
		s.reached[endedReassignment]++
	}
}

func (s *simulation) countFetch(before, after log.Bounds) {
	if after.End < before.End {
		s.reached[truncation]++
	} else if after.Start > before.End && after.Start == after.End {
		s.reached[startOver]++
	}
}
