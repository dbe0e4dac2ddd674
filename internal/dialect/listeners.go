package dialect

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/config"
)

const listeners, advertised, protocolMap = "listeners", "advertised.listeners", "listener.security.protocol.map"

// listener is an entry of a list of listeners, as it was written. The broker is the one to refuse a bad one.
type listener string

func (l listener) name() string {
	name, _, _ := strings.Cut(string(l), "://")
	return strings.ToUpper(name)
}

func (l listener) address() (host, port string) {
	_, address, _ := strings.Cut(string(l), "://")
	host, port, _ = net.SplitHostPort(address)
	return host, port
}

func (s *Setup) listenersOf(setting string) (all []listener) {
	for _, item := range items(s.value(setting)) {
		all = append(all, listener(item))
	}
	return all
}

func (s *Setup) protocolOf(l listener) string {
	return cmp.Or(config.ParseProtocolMap(s.value(protocolMap))[l.name()], l.name())
}

// dropListeners takes those with the given names out of a list.
func (s *Setup) dropListeners(setting string, names []string) {
	if given, set := s.settings[setting]; set {
		kept := slices.DeleteFunc(items(given.Value), func(item string) bool { return slices.Contains(names, listener(item).name()) })
		s.set(setting, strings.Join(kept, ","), given.From)
	}
}

func plaintext(host, port string) string { return "PLAINTEXT://" + net.JoinHostPort(host, port) }

// fitListeners fills in the listeners that an image would.
func (s *Setup) fitListeners() {
	s.fitHostsAndPorts()
	told := s.settings[advertised]
	switch {
	case s.has(listeners):
	case s.bitnami && !slices.ContainsFunc(s.listenersOf(advertised), func(l listener) bool { return l.name() != config.Plaintext }):
		s.set(listeners, plaintext("", "9092"), bitnamiDefault)
	case told.Value != "" && (s.Image.Root != "" || strings.HasPrefix(told.From, prefix)):
		var all []string
		for _, l := range s.listenersOf(advertised) {
			_, port := l.address()
			all = append(all, l.name()+"://:"+port)
		}
		s.set(listeners, strings.Join(all, ","), told.From)
	case s.Image.Root != "":
		s.set(listeners, plaintext("", "9092"), imageDefault)
		if s.value(config.ZooKeeper.Name) == "" {
			s.set(advertised, plaintext("localhost", "9092"), imageDefault) // port mapping hides the address that a client reached
		}
	}
	if s.Image.Root != "" && slices.ContainsFunc(s.listenersOf(listeners), func(l listener) bool { return l.name() == "PLAINTEXT_HOST" }) {
		s.fallBack(protocolMap, "PLAINTEXT:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT", "confluent-local's default")
	}
	s.mendListenerPrefixes()
}

// fitHostsAndPorts reads the settings from before Kafka had listeners.
func (s *Setup) fitHostsAndPorts() {
	const host, port, toldHost, toldPort = "host.name", "port", "advertised.host.name", "advertised.port"
	if name := s.variables[hostnameValue]; name != "" && !s.has(listeners) && !s.has(advertised) {
		s.fallBack(toldHost, name, "HOSTNAME_COMMAND")
	}
	own := cmp.Or(s.value(port), "9092")
	if from := cmp.Or(s.settings[toldHost].From, s.settings[toldPort].From); from != "" && !s.has(advertised) {
		s.set(advertised, plaintext(s.value(toldHost), cmp.Or(s.value(toldPort), s.variables[portValue], own)), from)
		s.fallBack(listeners, plaintext(s.value(host), own), cmp.Or(s.settings[port].From, from))
		delete(s.settings, toldHost)
		delete(s.settings, toldPort)
	} else if from := cmp.Or(s.settings[port].From, s.settings[host].From); from != "" && !s.has(listeners) && !s.has(advertised) {
		s.set(listeners, plaintext(s.value(host), own), from)
	} else {
		return
	}
	delete(s.settings, host)
	delete(s.settings, port)
}

// mendListenerPrefixes gives a listener such as SASL_SSL back the underscore that a variable's name has lost.
func (s *Setup) mendListenerPrefixes() {
	for _, l := range s.listenersOf(listeners) {
		right := "listener.name." + strings.ToLower(l.name()) + "."
		for name, setting := range s.settings {
			if rest, found := strings.CutPrefix(name, strings.ReplaceAll(right, "_", ".")); found && !strings.HasPrefix(name, right) {
				delete(s.settings, name)
				s.set(right+rest, setting.Value, setting.From)
			}
		}
	}
}
