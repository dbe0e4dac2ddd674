package remote

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/config"
)

// Cluster is the brokers that are alive.
type Cluster struct {
	ID         string   `json:"id"`
	Controller int32    `json:"controller"`
	Brokers    []Broker `json:"brokers"`
}

// Broker is a broker as this client's listener shows it.
type Broker struct {
	ID      int32  `json:"id"`
	Address string `json:"address"`
	Rack    string `json:"rack"`
}

// Cluster describes the cluster.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	m, err := c.admin.BrokerMetadata(ctx)
	cluster := Cluster{ID: m.Cluster, Controller: m.Controller}
	for _, b := range m.Brokers {
		cluster.Brokers = append(cluster.Brokers, Broker{b.NodeID, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), textOf(b.Rack)})
	}
	return cluster, err
}

// APIs returns the versions that a broker serves.
func (c *Client) APIs(ctx context.Context, broker int32) ([]kmsg.ApiVersionsResponseApiKey, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	return apiVersions(ctx, c.kafka.Broker(int(broker)))
}

// SetPassword gives a user a SCRAM credential.
func (c *Client) SetPassword(ctx context.Context, user, mechanism, password string, iterations int32) error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	kind, known := map[string]kadm.ScramMechanism{config.ScramSHA256: kadm.ScramSha256, config.ScramSHA512: kadm.ScramSha512}[mechanism]
	if !known {
		return fmt.Errorf("the mechanism is %q, and must be SCRAM-SHA-256 or SCRAM-SHA-512", mechanism)
	}
	results, err := c.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kind, Iterations: iterations, Password: password}})
	if err != nil {
		return explain("user", user, err)
	}
	return explain("user", user, results[user].Err, results[user].ErrMessage)
}

func textOf(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}
