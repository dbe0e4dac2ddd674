package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// API is one version of a request that a client sent.
type API struct {
	Key     int16  `json:"key"`
	Name    string `json:"name"`
	Version int16  `json:"version"`
	// Kafka4 is false if Kafka 4 has dropped this version.
	Kafka4 bool `json:"accepted_by_kafka_4"`
}

// oldestInKafka4 lists the requests that Kafka 4 no longer serves from version 0 (KIP-896, KIP-932).
var oldestInKafka4 = map[kmsg.Key]int16{
	kmsg.Produce: 3, kmsg.Fetch: 4, kmsg.ListOffsets: 1, kmsg.OffsetCommit: 2, kmsg.OffsetFetch: 1,
	kmsg.CreateTopics: 2, kmsg.DeleteTopics: 1, kmsg.OffsetForLeaderEpoch: 2, kmsg.WriteTxnMarkers: 1,
	kmsg.DescribeACLs: 1, kmsg.CreateACLs: 1, kmsg.DeleteACLs: 1, kmsg.DescribeConfigs: 1,
	kmsg.AlterReplicaLogDirs: 1, kmsg.DescribeLogDirs: 1,
	kmsg.CreateDelegationToken: 1, kmsg.RenewDelegationToken: 1, kmsg.ExpireDelegationToken: 1, kmsg.DescribeDelegationToken: 1,
	kmsg.ShareGroupHeartbeat: 1, kmsg.ShareGroupDescribe: 1, kmsg.ShareFetch: 1, kmsg.ShareAcknowledge: 1,
	kmsg.LeaderAndISR: math.MaxInt16, kmsg.StopReplica: math.MaxInt16, kmsg.UpdateMetadata: math.MaxInt16,
	kmsg.ControlledShutdown: math.MaxInt16,
}

// NewAPI names a request, and judges its version.
func NewAPI(key, version int16) API {
	return API{Key: key, Name: kmsg.NameForKey(key), Version: version, Kafka4: version >= oldestInKafka4[kmsg.Key(key)]}
}

func (a API) String() string { return fmt.Sprintf("%s v%d", a.Name, a.Version) }

// Kafka4 says whether Kafka 4 would accept all that the client sent.
func (c Client) Kafka4() string {
	var dropped []string
	for _, api := range c.APIs {
		if !api.Kafka4 {
			dropped = append(dropped, api.String())
		}
	}
	switch {
	case len(c.APIs) == 0:
		return "It sent no request"
	case len(dropped) > 0:
		return "Kafka 4 refuses " + strings.Join(dropped, ", ")
	}
	return "Kafka 4 accepts every version that it sent"
}
