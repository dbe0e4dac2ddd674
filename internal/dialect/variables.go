package dialect

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/config"
)

const prefix, bitnamiPrefix = "KAFKA_", "KAFKA_CFG_"

// The image's start script runs wurstmeister's commands, and leaves what they print in these.
const hostnameValue, portValue = "HOSTNAME_VALUE", "PORT_VALUE"

func variablesOf(environ []string) map[string]string {
	variables := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = strings.TrimSpace(value)
	}
	fill := strings.NewReplacer("_{HOSTNAME_COMMAND}", variables[hostnameValue], "_{PORT_COMMAND}", variables[portValue])
	for name, value := range variables {
		variables[name] = fill.Replace(value)
	}
	return variables
}

// take returns a variable that is no setting by its name.
func (s *Setup) take(name string) string {
	defer delete(s.variables, name)
	return s.variables[name]
}

// takeFile returns the text of a file that a variable names.
func (s *Setup) takeFile(variable, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		s.settleVariable(variable, path, Refused, err.Error())
	}
	return strings.TrimSpace(string(text))
}

var (
	escapes = strings.NewReplacer("___", "-", "__", "_", "_", ".")

	// aliases are those of older Bitnami images that follow no rule.
	aliases = map[string]string{
		"KAFKA_LOGS_DIRS":                    "log.dirs",
		"KAFKA_SEGMENT_BYTES":                "log.segment.bytes",
		"KAFKA_MAX_MESSAGE_BYTES":            "message.max.bytes",
		"KAFKA_ZOOKEEPER_CONNECT_TIMEOUT_MS": "zookeeper.connection.timeout.ms",
	}

	forJava = regexp.MustCompile(`^(KAFKA_(\w*_OPTS|(TOOLS_)?LOG4J_\w+|JMX_\w+|HOME|VERSION|DEBUG|LOG|REST_\w+|ENABLE_KRAFT)` +
		`|JMX_(PORT|HOSTNAME)|CONFLUENT_SUPPORT_\w+|BITNAMI_DEBUG|ALLOW_PLAINTEXT_LISTENER)$`)
	// Kubernetes and Docker's links make these for a service named kafka.
	forLinks = regexp.MustCompile(`^KAFKA_(\w+_)?(SERVICE_(HOST|PORT\w*)|PORT_\d+_TCP\w*)$`)
)

// takeSettings reads the variables that are settings by their names. Those without CFG win.
func (s *Setup) takeSettings() {
	for _, p := range []string{bitnamiPrefix, prefix} {
		for _, variable := range slices.Sorted(maps.Keys(s.variables)) {
			rest, isSetting := strings.CutPrefix(variable, p)
			name, value := escapes.Replace(strings.ToLower(rest)), s.variables[variable]
			if alias, ok := aliases[variable]; ok {
				name = alias
			}
			switch _, err := config.Check(name, value); {
			case forJava.MatchString(variable):
				s.settleVariable(variable, value, Ignored, "it concerns Java or the image's own scripts")
			case !isSetting:
				continue
			case forLinks.MatchString(variable) || strings.HasPrefix(value, "tcp://"):
				s.settleVariable(variable, value, Ignored, "it describes a service")
			case value == "" && err != nil:
				s.settleVariable(variable, value, Ignored, "it is empty")
			default:
				s.set(name, value, variable)
			}
			delete(s.variables, variable)
		}
	}
}

var jaasOption = regexp.MustCompile(`-Djava\.security\.auth\.login\.config==?([^\s"']+)`)

// takeJVMOptions finds the one option that matters without a JVM.
func (s *Setup) takeJVMOptions() {
	const variable = "KAFKA_OPTS"
	if found := jaasOption.FindStringSubmatch(s.variables[variable]); found != nil {
		s.set(config.JAASFile.Name, found[1], variable)
		s.take(variable)
	}
}

// takeSecrets reads how the images of Apache and Confluent name stores, and the files with their passwords.
func (s *Setup) takeSecrets() {
	const folder = "/etc/kafka/secrets/"
	for variable, setting := range map[string]config.Setting[string]{
		"KAFKA_SSL_KEYSTORE_FILENAME":      config.KeyStore.Location,
		"KAFKA_SSL_TRUSTSTORE_FILENAME":    config.TrustStore.Location,
		"KAFKA_SSL_KEY_CREDENTIALS":        config.KeyPassword,
		"KAFKA_SSL_KEYSTORE_CREDENTIALS":   config.KeyStore.Password,
		"KAFKA_SSL_TRUSTSTORE_CREDENTIALS": config.TrustStore.Password,
	} {
		switch file := s.take(variable); {
		case file == "":
		case setting.Type == config.Password:
			s.set(setting.Name, s.takeFile(variable, s.Image.path(folder+file)), variable)
		default:
			s.set(setting.Name, s.Image.path(folder+file), variable)
		}
	}
}

// fitID drops the id -1, with which a broker asks ZooKeeper for one.
func (s *Setup) fitID() {
	for _, name := range []string{"broker.id", "node.id"} {
		if s.value(name) == "-1" && !s.settings[name].isFlag() {
			s.settle(name, Ignored, "Klamm assigns no id: give each broker of a cluster its own")
		}
	}
}
