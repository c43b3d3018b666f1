package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	knativeVisibility = "networking.knative.dev/visibility"
	clusterLocal      = "cluster-local"
	clusterDomain     = "svc.cluster.local"
)

// knativeConfig is what decides the hosts of a Knative Service.
type knativeConfig struct {
	// domains holds each domain with the labels that a service needs to get it.
	domains                     map[string]map[string]string
	domainTemplate, tagTemplate *addressTemplate
	ingressClass                string
	gateways                    []Parent
}

func (s *Serving) readKnative() (*knativeConfig, error) {
	domains, domainErr := s.configMap("config-domain")
	network, networkErr := s.configMap("config-network")
	istio, istioErr := s.configMap("config-istio")
	gateways, gatewaysErr := knativeGateways(istio)
	if err := cmp.Or(domainErr, networkErr, istioErr, gatewaysErr); err != nil {
		return nil, err
	}
	if domains == nil {
		return nil, errors.New("the input lacks Knative's ConfigMap config-domain")
	}
	config := &knativeConfig{
		domains:        map[string]map[string]string{},
		domainTemplate: newTemplate("domain-template", cmp.Or(network["domain-template"], network["domainTemplate"], "{{.Name}}.{{.Namespace}}.{{.Domain}}")),
		tagTemplate:    newTemplate("tag-template", cmp.Or(network["tag-template"], network["tagTemplate"], "{{.Tag}}-{{.Name}}")),
		ingressClass:   cmp.Or(network["ingress-class"], network["ingress.class"]),
		gateways:       gateways,
	}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		var rule struct {
			Selector map[string]string `json:"selector"`
		}
		if err := yaml.Unmarshal([]byte(domains[domain]), &rule); err != nil {
			return nil, keyError("config-domain", domain, err)
		}
		config.domains[domain] = rule.Selector
	}
	return config, nil
}

// keyError names the key of a ConfigMap that could not be decoded. It is nil if err is.
func keyError(configMap, key string, err error) error {
	if err != nil {
		return fmt.Errorf("the key %s of ConfigMap %s is not valid: %w", key, configMap, err)
	}
	return nil
}

// knativeGateways returns the external gateways that config-istio names, in its old or its new form.
func knativeGateways(istio map[string]string) ([]Parent, error) {
	var bindings []Parent
	for _, key := range slices.Sorted(maps.Keys(istio)) {
		if parts := strings.SplitN(key, ".", 3); len(parts) == 3 && parts[0] == "gateway" {
			bindings = append(bindings, Parent{Kind: mesh.IstioGateway, Namespace: parts[1], Name: parts[2]})
		}
	}
	var external []struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	err := yaml.Unmarshal([]byte(istio["external-gateways"]), &external)
	for _, gateway := range external {
		bindings = append(bindings, Parent{Kind: mesh.IstioGateway, Namespace: gateway.Namespace, Name: gateway.Name})
	}
	if len(bindings) == 0 {
		bindings = []Parent{{Name: "knative-ingress-gateway"}}
	}
	return bindings, keyError("config-istio", "external-gateways", err)
}

// domainFor follows Knative: the longest selector that fits wins, and then the first name.
// It returns "" for a service that stays inside the cluster.
func (c *knativeConfig) domainFor(labels map[string]string) string {
	if labels[knativeVisibility] == clusterLocal {
		return ""
	}
	best, longest := "", -1
	for _, domain := range slices.Sorted(maps.Keys(c.domains)) {
		if selector := c.domains[domain]; match.Labels(labels).Includes(selector) && len(selector) > longest {
			best, longest = domain, len(selector)
		}
	}
	if strings.HasSuffix(best, clusterDomain) {
		return ""
	}
	return best
}

// hosts returns the public host of a Knative Service, then one for each tag. It may return none.
func (c *knativeConfig) hosts(service templateValues, tags []string) ([]string, error) {
	if service.Domain = c.domainFor(service.Labels); service.Domain == "" {
		return nil, nil
	}
	names := []string{service.Name}
	for _, tag := range tags {
		service.Tag = tag
		name, err := c.tagTemplate.render(service)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	hosts := make([]string, len(names))
	for i, name := range names {
		service.Name = name
		var err error
		if hosts[i], err = c.domainTemplate.render(service); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

// checkIngress fails for a service that another proxy, such as Kourier, serves.
func (c *knativeConfig) checkIngress(service templateValues) error {
	class := cmp.Or(service.Annotations["networking.knative.dev/ingress-class"],
		service.Annotations["networking.knative.dev/ingress.class"], c.ingressClass)
	if class != "" && !strings.HasPrefix(class, "istio.") {
		return UnexposedError("its ingress class is " + class)
	}
	return nil
}

func (s *Serving) knativeAddresses(r *manifest.Resource) (Addresses, error) {
	config, err := s.knative()
	if err != nil {
		return Addresses{}, err
	}
	if err := config.checkIngress(valuesOf(r)); err != nil {
		return Addresses{}, err
	}
	var tags []string
	for _, traffic := range node.Items(r.Root(), "spec", "traffic") {
		if tag := node.Text(traffic, "tag"); tag != "" {
			tags = append(tags, tag)
		}
	}
	hosts, err := config.hosts(valuesOf(r), tags)
	if err != nil {
		return Addresses{}, err
	}
	return publicAddresses(append(hosts, s.mappedDomains()[KeyOf(r)]...), config.gateways)
}

// readMappedDomains returns the hosts that DomainMappings give to each Knative Service.
func (s *Serving) readMappedDomains() map[Key][]string {
	hosts := map[Key][]string{}
	for _, mapping := range s.mesh.Select(mesh.Kind{Group: knativeGroup, Name: "DomainMapping"}) {
		if ref := node.Get(mapping.Root(), "spec", "ref"); strings.HasPrefix(node.Text(ref, "apiVersion"), knativeGroup+"/") {
			key := Key{KnativeService, mapping.Namespace(), node.Text(ref, "name")}
			hosts[key] = append(hosts[key], mapping.Name())
		}
	}
	return hosts
}
