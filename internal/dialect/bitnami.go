package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/config"
)

// Bitnami's image has these for whoever names no other.
const bitnamiDefault, bitnamiUser, bitnamiPassword = "Bitnami's default", "user", "bitnami"

const bitnamiTrustStore = "KAFKA_TLS_TRUSTSTORE_FILE"

var bitnamiFolders = []string{"/bitnami/kafka/config/", "/opt/bitnami/kafka/config/"}

func (s *Setup) speaksBitnami() bool {
	for name := range s.variables {
		if strings.HasPrefix(name, bitnamiPrefix) || name == "ALLOW_PLAINTEXT_LISTENER" || name == "KAFKA_CLIENT_USERS" {
			return true
		}
	}
	return false
}

var bitnamiSecurity = regexp.MustCompile(`^KAFKA_((CLIENT|INTER_BROKER|CONTROLLER)_(USERS?|PASSWORDS?|LISTENER_NAME)` +
	`|TLS_TYPE|TLS_TRUSTSTORE_FILE|TLS_(\w+_)?CLIENT_AUTH|CERTIFICATE_PASSWORD)(_FILE)?$`)

// takeBitnami sets aside the variables about logins and TLS, which can be read only once the listeners are known.
func (s *Setup) takeBitnami() map[string]string {
	taken := map[string]string{}
	for variable := range s.variables {
		// The inter-broker listener's name is a setting.
		if !bitnamiSecurity.MatchString(variable) || variable == "KAFKA_INTER_BROKER_LISTENER_NAME" {
			continue
		}
		if name, inFile := strings.CutSuffix(variable, "_FILE"); inFile && variable != bitnamiTrustStore {
			taken[name] = s.takeFile(variable, s.take(variable))
		} else {
			taken[name] = cmp.Or(taken[name], s.take(variable))
		}
	}
	return taken
}

func (s *Setup) fitBitnami(variables map[string]string) {
	take := func(name, byDefault string) (value, from string) {
		defer delete(variables, name)
		if variables[name] == "" {
			return byDefault, bitnamiDefault
		}
		return variables[name], name
	}
	uses := func(part string) bool {
		return s.bitnami && slices.ContainsFunc(s.listenersOf(listeners), func(l listener) bool { return strings.Contains(s.protocolOf(l), part) })
	}
	if uses("SASL") {
		s.fitBitnamiUsers(take)
	}
	if uses("SSL") {
		s.fitBitnamiTLS(take)
	}
	for name, value := range variables {
		s.settleVariable(name, value, Ignored, "no listener needs it")
	}
}

// takeFunc uses up a variable, and says whether its value came from there.
type takeFunc func(name, byDefault string) (value, from string)

func (s *Setup) findBitnami(file string) string {
	return s.Image.find(bitnamiFolders[0]+file, bitnamiFolders[1]+file)
}

func (s *Setup) fitBitnamiUsers(take takeFunc) {
	s.fallBack(config.Mechanisms.Name, strings.Join([]string{config.Plain, config.ScramSHA256, config.ScramSHA512}, ","), bitnamiDefault)
	s.fallBack(config.PeerMechanism.Name, config.Plain, bitnamiDefault)
	if file := s.findBitnami("kafka_jaas.conf"); file != "" {
		s.fallBack(config.JAASFile.Name, file, file)
	}
	for name := range s.settings {
		if name == config.JAASFile.Name || strings.HasSuffix(name, config.JAASText.Name) {
			return
		}
	}

	split := func(list string) []string {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' })
	}
	oneUser, _ := take("KAFKA_CLIENT_USER", bitnamiUser)
	onePassword, _ := take("KAFKA_CLIENT_PASSWORD", bitnamiPassword)
	userList, from := take("KAFKA_CLIENT_USERS", oneUser)
	passwordList, _ := take("KAFKA_CLIENT_PASSWORDS", onePassword)
	names, passwords := split(userList), split(passwordList)
	if len(names) != len(passwords) {
		s.settleVariable("KAFKA_CLIENT_PASSWORDS", "", Refused, "it must have one password for each of KAFKA_CLIENT_USERS")
		return
	}
	var users []string
	for i, name := range names {
		users = append(users, "user_"+strings.TrimSpace(name), strings.TrimSpace(passwords[i]))
	}
	// The well-known pair must not get in beside chosen users, unless brokers need it to reach each other.
	peer, peerFrom := take("KAFKA_INTER_BROKER_USER", bitnamiUser)
	secret, _ := take("KAFKA_INTER_BROKER_PASSWORD", bitnamiPassword)
	if peerFrom != bitnamiDefault || s.value(config.ZooKeeper.Name) != "" && s.peersLogIn() {
		users = append([]string{"username", peer, "password", secret, "user_" + peer, secret}, users...)
	}
	s.set(config.JAASText.Name, jaas.Format(jaas.Plain, users...)+jaas.Format(jaas.Scram, users...), from)
}

func (s *Setup) peersLogIn() bool {
	all := s.listenersOf(listeners)
	peer := listener(cmp.Or(s.value("inter.broker.listener.name"), s.value("security.inter.broker.protocol"), string(all[0])))
	return strings.HasPrefix(s.protocolOf(peer), "SASL")
}

func (s *Setup) fitBitnamiTLS(take takeFunc) {
	auth, from := take("KAFKA_TLS_CLIENT_AUTH", "required")
	s.fallBack(config.ClientAuth.Name, auth, from)
	for _, l := range s.listenersOf(listeners) {
		if own, from := take("KAFKA_TLS_"+l.name()+"_CLIENT_AUTH", ""); own != "" {
			s.fallBack("listener.name."+strings.ToLower(l.name())+"."+config.ClientAuth.Name, own, from)
		}
	}

	kind, kindFrom := take("KAFKA_TLS_TYPE", "JKS")
	password, passwordFrom := take("KAFKA_CERTIFICATE_PASSWORD", "")
	passwords := []config.Setting[string]{config.KeyPassword}
	files := map[string]config.Setting[string]{"keystore.key": config.KeyText, "keystore.pem": config.ChainText, "truststore.pem": config.TrustText}
	if !strings.EqualFold(kind, "PEM") {
		passwords = append(passwords, config.KeyStore.Password, config.TrustStore.Password)
		files = map[string]config.Setting[string]{"keystore.jks": config.KeyStore.Location, "truststore.jks": config.TrustStore.Location}
	}
	s.fallBack(config.KeyStore.Type.Name, kind, kindFrom)
	s.fallBack(config.TrustStore.Type.Name, kind, kindFrom)
	for _, setting := range passwords {
		if password != "" {
			s.fallBack(setting.Name, password, passwordFrom)
		}
	}
	trust, _ := take(bitnamiTrustStore, "")
	for name, setting := range files {
		file := s.findBitnami("certs/kafka." + name)
		if strings.HasPrefix(name, "truststore") {
			file = cmp.Or(trust, file)
		}
		if file != "" && setting.Type == config.Password {
			s.fallBack(setting.Name, s.takeFile(file, file), file)
		} else if file != "" {
			s.fallBack(setting.Name, file, file)
		}
	}
}
