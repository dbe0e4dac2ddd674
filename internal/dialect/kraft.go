package dialect

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/config"
)

const (
	processRoles        = "process.roles"
	quorumVoters        = "controller.quorum.voters"
	quorumServers       = "controller.quorum.bootstrap.servers"
	controllerListeners = "controller.listener.names"
)

// fitKRaft runs a node that is its own quorum on the embedded store. It refuses a node of a larger cluster that has
// no ZooKeeper, since each of those would become a cluster of its own.
func (s *Setup) fitKRaft() {
	roles := items(strings.ToLower(s.value(processRoles)))
	zookeeper := s.settings[config.ZooKeeper.Name]
	culprit := s.needsOthers(roles)
	const advice = ", and Klamm has no KRaft. For a cluster, give each broker --zookeeper HOSTS (or KAFKA_ZOOKEEPER_CONNECT), " +
		"or run klamm dev --brokers 3 in place of them all"

	switch {
	case len(roles) > 0 && !slices.Contains(roles, "broker"):
		s.settle(processRoles, Refused, "this node is only a controller"+advice)
	case culprit != "" && zookeeper.Value == "":
		s.settle(culprit, Refused, culprit+" describes a cluster of several nodes"+advice)
	case strings.HasPrefix(zookeeper.From, prefix) && zookeeper.Value == "":
		s.settle(config.ZooKeeper.Name, Refused, "it is empty: name the ZooKeeper servers, or remove it to run alone")
	}

	controllers := items(strings.ToUpper(s.value(controllerListeners)))
	if len(controllers) == 0 && s.Image.Root != "" { // as in confluent-local
		controllers = []string{"CONTROLLER"}
	}
	s.dropListeners(listeners, controllers)
	s.dropListeners(advertised, controllers)
	s.settle(controllerListeners, Applied, "these listeners are not opened")
	for _, name := range []string{processRoles, quorumVoters, quorumServers} {
		s.settle(name, Applied, "Klamm keeps its metadata without KRaft")
	}
}

// needsOthers returns the setting that shows this node to be one of several, if there is one.
func (s *Setup) needsOthers(roles []string) string {
	voters, servers := items(s.value(quorumVoters)), items(s.value(quorumServers))
	id := cmp.Or(s.value("node.id"), s.value("broker.id"))
	switch {
	case len(voters) > 1 || len(voters) == 1 && id != "" && !strings.HasPrefix(voters[0], id+"@"):
		return quorumVoters
	case len(voters) == 0 && (len(servers) > 1 || len(servers) == 1 && !s.isOwn(servers[0])):
		return quorumServers
	case len(roles) > 0 && !slices.Contains(roles, "controller"):
		return processRoles
	}
	return ""
}

func (s *Setup) isOwn(address string) bool {
	hostname, _ := os.Hostname() // without one, the listeners' hosts still count
	own := []string{"localhost", "127.0.0.1", "::1", hostname}
	for _, l := range slices.Concat(s.listenersOf(listeners), s.listenersOf(advertised)) {
		host, _ := l.address()
		own = append(own, host)
	}
	host, _, err := net.SplitHostPort(address)
	return err == nil && (slices.Contains(own, host) || resolvesHere(host))
}

// resolvesHere finds a compose service's own name.
func resolvesHere(host string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	found, _ := net.DefaultResolver.LookupIP(ctx, "ip", host) // an unknown host is another's
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && slices.ContainsFunc(found, network.IP.Equal)
	})
}
