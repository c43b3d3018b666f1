// Package identity makes the throwaway certificates and tokens of one run.
package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Authority signs certificates and tokens with a key that exists only in memory.
type Authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate
	// Signatures are random, so each is made once: diff compares the headers that hold them.
	mu      sync.Mutex
	clients map[string]tls.Certificate
	tokens  map[string]string
}

// New returns an authority with a fresh key.
func New() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root := template("meshpatch-lab")
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	if err != nil {
		return nil, err
	}
	root, err = x509.ParseCertificate(der)
	return &Authority{key: key, root: root, clients: map[string]tls.Certificate{}, tokens: map[string]string{}}, err
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
}

// Root returns the authority's own certificate as PEM.
func (a *Authority) Root() []byte { return encode("CERTIFICATE", a.root.Raw) }

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// Issue returns a certificate and its key as PEM, for a principal such as cluster.local/ns/shop/sa/cart.
func (a *Authority) Issue(principal string) (certificate, key []byte, err error) {
	id, err := url.Parse("spiffe://" + principal)
	if err != nil {
		return nil, nil, err
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	leaf := template("workload")
	leaf.URIs = []*url.URL{id}
	if certificate, err = x509.CreateCertificate(rand.Reader, leaf, a.root, private.Public(), a.key); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return encode("CERTIFICATE", certificate), encode("PRIVATE KEY", key), err
}

// Client returns the certificate with which a principal calls a proxy.
func (a *Authority) Client(principal string) (tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if client, ok := a.clients[principal]; ok {
		return client, nil
	}
	certificate, key, err := a.Issue(principal)
	if err != nil {
		return tls.Certificate{}, err
	}
	client, err := tls.X509KeyPair(certificate, key)
	if err == nil {
		a.clients[principal] = client
	}
	return client, err
}

// PublicKey returns the JSON Web Key that verifies the authority's tokens.
func (a *Authority) PublicKey() ([]byte, error) {
	return jose.JSONWebKey{Key: a.key.Public(), Algorithm: string(jose.ES256)}.MarshalJSON()
}

// Token returns a JWT with the claims, which are JSON.
func (a *Authority) Token(claims []byte) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if token, ok := a.tokens[string(claims)]; ok {
		return token, nil
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: a.key}, (&jose.SignerOptions{}).WithType("JWT"))
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(claims)
	if err != nil {
		return "", err
	}
	token, err := signed.CompactSerialize()
	if err == nil {
		a.tokens[string(claims)] = token
	}
	return token, err
}
