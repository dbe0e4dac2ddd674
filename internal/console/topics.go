package console

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
)

// maxSegments of a log are listed, the newest.
const maxSegments = 50

type topicRow struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal"`
	Replicas int    `json:"replicas"`
	health
	// These count the partitions of which this process has a replica, each once.
	Offsets int64 `json:"offsets"`
	Bytes   int64 `json:"bytes"`
}

// page is a part of a list.
type page[T any] struct {
	Total int `json:"total"`
	Items []T `json:"items"`
}

// pageOf describes the names that hold the query's q, from its skip on.
func pageOf[T any](r *http.Request, names []string, describe func(name string) T) (page[T], error) {
	q := strings.ToLower(r.URL.Query().Get("q"))
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), q) })
	p := page[T]{Total: len(names), Items: []T{}}
	skip, err := number(r, "skip", 0, math.MaxInt32)
	for _, name := range names[min(skip, len(names)):min(skip+maxRows, len(names))] {
		p.Items = append(p.Items, describe(name))
	}
	return p, err
}

func listTopics(r *http.Request, brokers local.Brokers) (any, error) {
	image := brokers.Image()
	var names, internal []string
	for t := range image.Topics() {
		if metadata.Internal(t.Name) {
			internal = append(internal, t.Name)
		} else {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	slices.Sort(internal)
	return pageOf(r, append(names, internal...), func(name string) topicRow { return rowOf(image.Topic(name), brokers) })
}

func rowOf(t *metadata.Topic, brokers local.Brokers) topicRow {
	row := topicRow{Name: t.Name, Internal: metadata.Internal(t.Name), Replicas: len(t.Partition(0).Replicas)}
	for index, p := range t.Partitions() {
		_, stats := brokers.Replica(t.Name, index)
		row.count(p)
		row.Offsets, row.Bytes = row.Offsets+max(stats.HighWatermark-stats.LogStart, 0), row.Bytes+stats.Size
	}
	return row
}

type topicView struct {
	topicRow
	ID       string            `json:"id"`
	Settings map[string]string `json:"settings"`
	Items    []partitionView   `json:"items"`
}

type partitionView struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Epoch     int32   `json:"leader_epoch"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	// Log is nil if this process has no replica.
	Log *logView `json:"log"`
}

type logView struct {
	Start         int64 `json:"start"`
	LastStable    int64 `json:"last_stable"`
	HighWatermark int64 `json:"high_watermark"`
	End           int64 `json:"end"`
	Bytes         int64 `json:"bytes"`
	// FollowerLag has the followers that have fetched from a leader in this process.
	FollowerLag  map[int32]int64 `json:"follower_lag"`
	SegmentCount int             `json:"segment_count"`
	Segments     []segmentView   `json:"segments"`
}

type segmentView struct {
	Base  int64 `json:"base"`
	End   int64 `json:"end"`
	Bytes int64 `json:"bytes"`
}

func topicOf(r *http.Request, brokers local.Brokers) (*metadata.Topic, error) {
	if len(brokers) == 0 {
		return nil, failure{http.StatusServiceUnavailable, errors.New("no broker is running")}
	} else if t := brokers.Image().Topic(r.PathValue("topic")); t != nil {
		return t, nil
	}
	return nil, notFound("there is no topic named %q", r.PathValue("topic"))
}

func describeTopic(r *http.Request, brokers local.Brokers) (any, error) {
	t, topicErr := topicOf(r, brokers)
	skip, err := number(r, "skip", 0, math.MaxInt32-maxRows)
	if err = cmp.Or(topicErr, err); err != nil {
		return nil, err
	}
	v := topicView{topicRow: rowOf(t, brokers), ID: t.ID.String(), Settings: map[string]string{}, Items: []partitionView{}}
	maps.Copy(v.Settings, t.Configs)
	for index := int32(skip); index < min(t.PartitionCount(), int32(skip+maxRows)); index++ {
		p := t.Partition(index)
		v.Items = append(v.Items, partitionView{index, p.Leader, p.LeaderEpoch, p.Replicas, append([]int32{}, p.ISR...), logOf(brokers, t.Name, index)})
	}
	return v, nil
}

func logOf(brokers local.Brokers, topic string, index int32) *logView {
	p, s := brokers.Replica(topic, index)
	if p == nil {
		return nil
	}
	segments := p.Segments()
	v := &logView{s.LogStart, s.LastStable, s.HighWatermark, s.LogEnd, s.Size, map[int32]int64{}, len(segments), []segmentView{}}
	for _, f := range s.Followers {
		if f.LogEnd >= 0 {
			v.FollowerLag[f.Broker] = s.LogEnd - f.LogEnd
		}
	}
	for _, segment := range segments[max(len(segments)-maxSegments, 0):] {
		v.Segments = append(v.Segments, segmentView(segment))
	}
	return v
}
