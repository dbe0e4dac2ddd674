package godriver

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/klamm/klamm/internal/compat/protocol"
)

// TLS returns what the settings ask for, or nil for no TLS.
func TLS(s protocol.Settings) (config *tls.Config, err error) {
	if s.CAFile == "" {
		return nil, nil
	}
	authority, err := os.ReadFile(s.CAFile)
	if err != nil {
		return nil, err
	}
	config = &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(authority) {
		return nil, fmt.Errorf("%s holds no certificate", s.CAFile)
	}
	if s.CertificateFile != "" {
		config.Certificates = make([]tls.Certificate, 1)
		config.Certificates[0], err = tls.LoadX509KeyPair(s.CertificateFile, s.KeyFile)
	}
	return config, err
}
