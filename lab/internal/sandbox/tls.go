package sandbox

import (
	"crypto/rand"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tls "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/proto"
)

// The names of the secrets that stand in for all others.
const (
	certificateSecret = "meshpatch-lab-certificate"
	rootSecret        = "meshpatch-lab-root"
	genericSecret     = "meshpatch-lab-secret"
)

func (r *rewriter) addSecrets() error {
	certificate, key, err := r.Authority.Issue("cluster.local/ns/meshpatch-lab/sa/proxy")
	r.Secrets = []*tls.Secret{
		{Name: certificateSecret, Type: &tls.Secret_TlsCertificate{TlsCertificate: &tls.TlsCertificate{CertificateChain: inline(certificate), PrivateKey: inline(key)}}},
		{Name: rootSecret, Type: &tls.Secret_ValidationContext{ValidationContext: &tls.CertificateValidationContext{TrustedCa: inline(r.Authority.Root())}}},
		{Name: genericSecret, Type: &tls.Secret_GenericSecret{GenericSecret: &tls.GenericSecret{Secret: inline([]byte(rand.Text()))}}},
	}
	return err
}

// redirectTLS puts throwaway keys in place of those in the pod's files and Secrets.
func (r *rewriter) redirectTLS(message proto.Message) error {
	switch m := message.(type) {
	case *tls.DownstreamTlsContext:
		m.SessionTicketKeysType = nil
		m.OcspStaplePolicy = tls.DownstreamTlsContext_LENIENT_STAPLING
		r.standIn("TLS listeners, those for mTLS too, have a throwaway certificate, and trust only the one of request.principal.")
	case *tls.CommonTlsContext:
		m.KeyLog = nil
		if secrets := m.GetTlsCertificateSdsSecretConfigs(); len(secrets) > 0 {
			m.TlsCertificateSdsSecretConfigs = secrets[:1]
			fromLab(secrets[0], certificateSecret)
		}
		fromLab(m.GetValidationContextSdsSecretConfig(), rootSecret)
		fromLab(m.GetCombinedValidationContext().GetValidationContextSdsSecretConfig(), rootSecret)
	case *tls.SdsSecretConfig:
		if m.GetName() != certificateSecret && m.GetName() != rootSecret {
			fromLab(m, genericSecret)
		}
	case *tls.TlsCertificate:
		proto.Reset(m)
		proto.Merge(m, r.Secrets[0].GetTlsCertificate())
	case *tls.CertificateValidationContext:
		m.Crl, m.WatchedDirectory = nil, nil
		if m.GetTrustedCa() != nil {
			m.TrustedCa = inline(r.Authority.Root())
		}
	}
	return nil
}

// fromLab leaves a reference to a static secret alone, which Envoy then rejects as it would in the pod.
func fromLab(secret *tls.SdsSecretConfig, name string) {
	if secret.GetSdsConfig() != nil {
		secret.Name, secret.SdsConfig = name, ADS()
	}
}

// ADS is the source of all that the lab serves to Envoy.
func ADS() *core.ConfigSource {
	return &core.ConfigSource{ConfigSourceSpecifier: &core.ConfigSource_Ads{Ads: &core.AggregatedConfigSource{}}, ResourceApiVersion: core.ApiVersion_V3}
}
