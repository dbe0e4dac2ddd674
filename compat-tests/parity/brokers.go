//go:build compat

package parity

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// The sides of a comparison.
const (
	kafka = iota
	klamm
)

var sideNames = [2]harness.Kind{kafka: harness.Kafka, klamm: harness.Klamm}

// sharedSettings are those without which a lone Kafka has no groups or transactions, or slow ones.
var sharedSettings = map[string]string{
	"offsets.topic.replication.factor": "1", "group.initial.rebalance.delay.ms": "0",
	"transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1",
}

type versionRange struct{ min, max int16 }

// pair is a Kafka and a Klamm with the same settings.
type pair struct {
	addrs   [2]string
	served  [2]map[kmsg.Key]versionRange
	started [2]*harness.Broker // nil for a Kafka that was running already
}

// startPair starts both brokers, or only Klamm if PARITY_KAFKA has the address of a Kafka.
func startPair() (*pair, error) {
	p := &pair{addrs: [2]string{kafka: os.Getenv("PARITY_KAFKA")}}
	var errs [2]error
	var starting sync.WaitGroup
	for side := range p.addrs {
		starting.Go(func() { errs[side] = p.start(side) })
	}
	starting.Wait()
	return p, errors.Join(errs[:]...)
}

func (p *pair) start(side int) error {
	if p.addrs[side] == "" {
		broker, err := harness.Start(harness.Options{Kind: sideNames[side], Settings: sharedSettings})
		if err != nil {
			return err
		}
		p.started[side], p.addrs[side] = broker, broker.Addr
	}
	c := &conn{addr: p.addrs[side], clientID: "parity"}
	defer c.close()
	resp, err := c.call(kmsg.NewPtrApiVersionsRequest())
	if err != nil || resp == nil {
		return errors.Join(fmt.Errorf("%s does not list its APIs", sideNames[side]), err)
	}
	p.served[side] = map[kmsg.Key]versionRange{}
	for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
		p.served[side][kmsg.Key(api.ApiKey)] = versionRange{api.MinVersion, api.MaxVersion}
	}
	return errors.Join(awaitCoordinators(c), awaitTransactions(c))
}

// shared returns the versions of an API that both brokers advertise.
func (p *pair) shared(key kmsg.Key) (versions []int16) {
	a, inKafka := p.served[kafka][key]
	b, inKlamm := p.served[klamm][key]
	for v := max(a.min, b.min); inKafka && inKlamm && v <= min(a.max, b.max); v++ {
		versions = append(versions, v)
	}
	return versions
}

// close fails if Klamm has died or does not stop cleanly.
func (p *pair) close() (err error) {
	if b := p.started[klamm]; b != nil {
		err = b.Stop()
	}
	for _, b := range p.started {
		if b != nil {
			err = errors.Join(err, b.Close())
		}
	}
	return err
}
