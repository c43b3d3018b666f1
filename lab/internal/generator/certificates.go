package generator

import (
	"cmp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"meshpatch.dev/meshpatch/lab/internal/identity"
)

// throwaway is the content of every Secret that holds a certificate.
var throwaway = sync.OnceValues(func() (map[string][]byte, error) {
	authority, err := identity.New()
	if err != nil {
		return nil, err
	}
	certificate, key, err := authority.Issue("cluster.local/ns/meshpatch-lab/sa/gateway")
	return map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, "ca.crt": authority.Root()}, err
})

// certificateRef names a Secret or a ConfigMap.
type certificateRef struct{ kind, namespace, name string }

// addCertificates creates what the Gateway API's resources name, since istiod drops a listener whose certificate it cannot read.
// Those of the input are never used: they are often encrypted, or made by cert-manager.
func (c *cluster) addCertificates() error {
	refs := c.certificateRefs()
	if len(refs) == 0 {
		return nil
	}
	data, err := throwaway()
	if err != nil {
		return err
	}
	for ref := range refs {
		meta := metav1.ObjectMeta{Name: ref.name, Namespace: ref.namespace}
		switch ref.kind {
		case "Secret":
			c.objects = append(c.objects, &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretTypeTLS, Data: data})
		case "ConfigMap":
			c.objects = append(c.objects, &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"ca.crt": string(data["ca.crt"])}})
		}
	}
	c.standIn("Each certificate that a Gateway names is assumed to exist and to be valid.")
	return nil
}

func textOf[T ~string](value *T) string {
	if value == nil {
		return ""
	}
	return string(*value)
}

func (c *cluster) certificateRefs() map[certificateRef]bool {
	refs := map[certificateRef]bool{}
	addSecrets := func(namespace string, secrets ...gatewayv1.SecretObjectReference) {
		for _, ref := range secrets {
			refs[certificateRef{cmp.Or(textOf(ref.Kind), "Secret"), cmp.Or(textOf(ref.Namespace), namespace), string(ref.Name)}] = true
		}
	}
	for _, object := range c.objects {
		switch o := object.(type) {
		case *gatewayv1.Gateway:
			for _, l := range o.Spec.Listeners {
				if l.TLS != nil {
					addSecrets(o.Namespace, l.TLS.CertificateRefs...)
				}
			}
			if tls := o.Spec.TLS; tls != nil && tls.Backend != nil && tls.Backend.ClientCertificateRef != nil {
				addSecrets(o.Namespace, *tls.Backend.ClientCertificateRef)
			}
			for _, ref := range clientRoots(o.Spec.TLS) {
				refs[certificateRef{string(ref.Kind), cmp.Or(textOf(ref.Namespace), o.Namespace), string(ref.Name)}] = true
			}
		case *gatewayv1.ListenerSet:
			for _, l := range o.Spec.Listeners {
				if l.TLS != nil {
					addSecrets(o.Namespace, l.TLS.CertificateRefs...)
				}
			}
		case *gatewayv1.BackendTLSPolicy:
			for _, ref := range o.Spec.Validation.CACertificateRefs {
				refs[certificateRef{string(ref.Kind), o.Namespace, string(ref.Name)}] = true
			}
		}
	}
	return refs
}

func clientRoots(tls *gatewayv1.GatewayTLSConfig) []gatewayv1.ObjectReference {
	if tls == nil || tls.Frontend == nil {
		return nil
	}
	configs := []gatewayv1.TLSConfig{tls.Frontend.Default}
	for _, port := range tls.Frontend.PerPort {
		configs = append(configs, port.TLS)
	}
	var refs []gatewayv1.ObjectReference
	for _, config := range configs {
		if config.Validation != nil {
			refs = append(refs, config.Validation.CACertificateRefs...)
		}
	}
	return refs
}
