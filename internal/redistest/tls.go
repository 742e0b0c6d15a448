package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferryq/ferry/internal/redisproc"
)

const certFile, keyFile = "cert.pem", "key.pem"

// A TLSServer speaks only TLS and has its default user switched off. Its Do
// method logs in as a separate user with every right.
type TLSServer struct {
	*Server
	// User and Password are those of the ACL user under test.
	User, Password string
	// Config trusts the server's certificate.
	Config *tls.Config
	// CAFile is the path of the same certificate, in PEM.
	CAFile string
}

// StartTLS runs a TLS server whose user has the given ACL rules, such as
// "~ferry:*", "+@all" and "-config". With none, it may do anything.
func StartTLS(t testing.TB, rules ...string) *TLSServer {
	t.Helper()
	s, err := NewTLS(rules...)
	return keep(t, s, err)
}

// NewTLS is [StartTLS] for programs.
func NewTLS(rules ...string) (*TLSServer, error) {
	allRights := []string{"~*", "&*", "+@all"}
	if len(rules) == 0 {
		rules = allRights
	}
	cert, key, err := selfSigned()
	if err != nil {
		return nil, err
	}
	s := &TLSServer{User: "ferry", Password: rand.Text()}
	adminPassword := rand.Text()
	args := slices.Concat(
		[]string{"--save", "", "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-auth-clients", "no"},
		[]string{"--user", "default", "off"},
		[]string{"--user", "admin", "on", ">" + adminPassword}, allRights,
		[]string{"--user", s.User, "on", ">" + s.Password}, rules,
	)
	s.Server, err = newServer(redisproc.Config{TLS: true, Args: args}, map[string][]byte{certFile: cert, keyFile: key})
	if err != nil {
		return nil, err
	}
	s.CAFile = filepath.Join(s.dir, certFile)
	s.Config = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	s.Config.RootCAs.AppendCertsFromPEM(cert)
	s.login.Username, s.login.Password, s.login.TLSConfig = "admin", adminPassword, s.Config
	return s, nil
}

// URL returns a rediss:// URL with the user's name and password in it.
func (s *TLSServer) URL() string {
	return (&url.URL{Scheme: "rediss", User: url.UserPassword(s.User, s.Password), Host: s.Addr()}).String()
}

// selfSigned makes a certificate for loopback and its key, both in PEM.
func selfSigned() (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "redistest"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		DNSNames:              []string{"localhost"},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	if cert, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalPKCS8PrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), nil
}
