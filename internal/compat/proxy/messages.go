package proxy

import (
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The fixed parts of the headers: key, version and correlation id; and the correlation id alone.
const requestHeaderBytes, answerHeaderBytes = 8, 4

func acksOf(api API, frame []byte) (acks int16, isProduce bool) {
	if api.Key != kmsg.Produce.Int16() {
		return 0, false
	}
	request := kmsg.ProduceRequest{Version: api.Version}
	r := kbin.Reader{Src: frame[requestHeaderBytes:]}
	r.NullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	err := request.ReadFrom(r.Src)
	return request.Acks, err == nil
}

// readdress puts our ports in place of the brokers' addresses. An answer that names no broker, or that cannot be
// decoded, passes byte for byte.
func (p *Proxy) readdress(api API, frame []byte) ([]byte, error) {
	switch kmsg.Key(api.Key) {
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.DescribeCluster, kmsg.Produce, kmsg.Fetch:
	default:
		return frame, nil
	}
	answer := kmsg.ResponseForKey(api.Key)
	answer.SetVersion(api.Version)
	r := kbin.Reader{Src: frame[answerHeaderBytes:]}
	if answer.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if api.Version > answer.MaxVersion() || answer.ReadFrom(r.Src) != nil {
		return frame, nil
	}
	changed := false
	for _, a := range addressesIn(answer) {
		if *a.host == "" || *a.port <= 0 {
			continue
		}
		ours, err := p.portFor(net.JoinHostPort(*a.host, strconv.Itoa(int(*a.port))))
		if err != nil {
			return nil, err
		}
		*a.host, *a.port, changed = ours.IP.String(), int32(ours.Port), true
	}
	if !changed {
		return frame, nil
	}
	return answer.AppendTo(slices.Clone(frame[:len(frame)-len(r.Src)])), nil
}

type address struct {
	host *string
	port *int32
}

func addressesIn(answer kmsg.Response) (all []address) {
	switch a := answer.(type) {
	case *kmsg.MetadataResponse:
		for i := range a.Brokers {
			all = append(all, address{&a.Brokers[i].Host, &a.Brokers[i].Port})
		}
	case *kmsg.DescribeClusterResponse:
		for i := range a.Brokers {
			all = append(all, address{&a.Brokers[i].Host, &a.Brokers[i].Port})
		}
	case *kmsg.ProduceResponse:
		for i := range a.Brokers {
			all = append(all, address{&a.Brokers[i].Host, &a.Brokers[i].Port})
		}
	case *kmsg.FetchResponse:
		for i := range a.Brokers {
			all = append(all, address{&a.Brokers[i].Host, &a.Brokers[i].Port})
		}
	case *kmsg.FindCoordinatorResponse:
		all = append(all, address{&a.Host, &a.Port})
		for i := range a.Coordinators {
			all = append(all, address{&a.Coordinators[i].Host, &a.Coordinators[i].Port})
		}
	}
	return all
}
