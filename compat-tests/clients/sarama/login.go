package main

import (
	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

func configureLogin(c *sarama.Config, s protocol.Settings) (err error) {
	sasl := &c.Net.SASL
	sasl.Enable, sasl.Mechanism = s.SASLMechanism != "", sarama.SASLMechanism(s.SASLMechanism)
	sasl.User, sasl.Password, sasl.TokenProvider = s.Username, s.Password, token(s.Token)
	hash := map[string]scram.HashGeneratorFcn{protocol.ScramSHA256: scram.SHA256, protocol.ScramSHA512: scram.SHA512}[s.SASLMechanism]
	sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: hash} }
	c.Net.TLS.Config, err = godriver.TLS(s)
	c.Net.TLS.Enable = s.CAFile != ""
	return err
}

type token string

func (t token) Token() (*sarama.AccessToken, error) {
	return &sarama.AccessToken{Token: string(t)}, nil
}

// scramClient does SCRAM's sums, which sarama leaves to the application.
type scramClient struct {
	*scram.ClientConversation
	hash scram.HashGeneratorFcn
}

func (c *scramClient) Begin(user, password, actingAs string) error {
	client, err := c.hash.NewClient(user, password, actingAs)
	if err == nil {
		c.ClientConversation = client.NewConversation()
	}
	return err
}
