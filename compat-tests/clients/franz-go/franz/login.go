package franz

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

func loginOptions(s protocol.Settings) ([]kgo.Opt, error) {
	config, err := godriver.TLS(s)
	options := []kgo.Opt{kgo.DialTLSConfig(config), kgo.RecordDeliveryTimeout(time.Duration(s.GiveUpMs) * time.Millisecond)}
	if mechanism, ok := map[string]sasl.Mechanism{
		protocol.Plain:       plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism(),
		protocol.ScramSHA256: scram.Auth{User: s.Username, Pass: s.Password}.AsSha256Mechanism(),
		protocol.ScramSHA512: scram.Auth{User: s.Username, Pass: s.Password}.AsSha512Mechanism(),
		protocol.OAuthBearer: oauth.Auth{Token: s.Token}.AsMechanism(),
	}[s.SASLMechanism]; ok {
		options = append(options, kgo.SASL(mechanism))
	}
	return options, err
}
