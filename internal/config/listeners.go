package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Address is a host and a port. The host may be empty.
type Address struct {
	Host string
	Port int
}

// Wildcard reports whether the address stands for every interface.
func (a Address) Wildcard() bool { return a.Host == "" || net.ParseIP(a.Host).IsUnspecified() }

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Listener is a named address to listen on.
type Listener struct {
	Name, Protocol string
	Address
	// Advertised is what its clients are told, or nil for the address that they reached.
	Advertised *Address
}

// UsesTLS reports whether its connections are encrypted.
func (l Listener) UsesTLS() bool { return l.Protocol == SSL || l.Protocol == SASLSSL }

// UsesSASL reports whether its clients must log in.
func (l Listener) UsesSASL() bool { return l.Protocol == SASLPlaintext || l.Protocol == SASLSSL }

var listener = kind[Listener]{parse: func(text string) (Listener, error) {
	name, address, _ := strings.Cut(text, "://")
	host, portText, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if name == "" || err != nil || portErr != nil {
		return Listener{}, errors.New("each listener must look like PLAINTEXT://HOST:PORT, with a port up to 65535")
	}
	return Listener{Name: strings.ToUpper(name), Address: Address{Host: host, Port: int(port)}}, nil
}}

// ParseProtocolMap reads the value of listener.security.protocol.map, into upper case.
func ParseProtocolMap(text string) map[string]string {
	protocols := map[string]string{}
	for _, pair := range splitList(strings.ToUpper(text)) {
		name, protocol, _ := strings.Cut(pair, ":")
		protocols[strings.TrimSpace(name)] = strings.TrimSpace(protocol)
	}
	return protocols
}

// Listeners joins the three settings that describe listeners, and checks that they agree.
func Listeners(v Values) ([]Listener, error) {
	all := listeners.Of(v)
	if len(all) == 0 {
		return nil, fmt.Errorf("%s names no listener", listeners.Name)
	}
	index := func(name string) int { return slices.IndexFunc(all, func(l Listener) bool { return l.Name == name }) }
	protocols := ParseProtocolMap(protocolMap.Of(v))
	for i, l := range all {
		switch all[i].Protocol = protocols[l.Name]; {
		case index(l.Name) != i:
			return nil, fmt.Errorf("%s names %q twice", listeners.Name, l.Name)
		case all[i].Protocol == "":
			return nil, fmt.Errorf("listener %q has no protocol in %s", l.Name, protocolMap.Name)
		case !slices.Contains(protocol.choices, all[i].Protocol):
			return nil, fmt.Errorf("listener %q uses %q, which is none of %s", l.Name, all[i].Protocol, strings.Join(protocol.choices, ", "))
		}
	}
	for _, advertised := range advertisedListeners.Of(v) {
		i := index(advertised.Name)
		switch {
		case i < 0:
			return nil, fmt.Errorf("%s names %q, which is not in %s", advertisedListeners.Name, advertised.Name, listeners.Name)
		case advertised.Host != "" && advertised.Wildcard():
			return nil, fmt.Errorf("%s holds %s, which no client can reach", advertisedListeners.Name, advertised.Host)
		}
		all[i].Advertised = &advertised.Address
	}
	return all, nil
}

// PeerListener returns the name of the listener, among all, at which brokers reach each other.
func PeerListener(v Values, all []Listener) (string, error) {
	setting := peerListener
	_, byProtocol := v.Startup[peerProtocol.Name]
	if peerListener.Of(v) == "" {
		setting = peerProtocol
	} else if byProtocol {
		return "", fmt.Errorf("only one of %s and %s can be set", peerListener.Name, peerProtocol.Name)
	}
	name := strings.ToUpper(setting.Of(v))
	switch {
	case slices.ContainsFunc(all, func(l Listener) bool { return l.Name == name }):
		return name, nil
	case setting == peerProtocol && !byProtocol:
		return all[0].Name, nil
	}
	return "", fmt.Errorf("%s is %q, which is not in %s", setting.Name, name, listeners.Name)
}
