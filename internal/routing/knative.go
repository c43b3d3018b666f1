package routing

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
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
	domainTemplate, tagTemplate string
	ingressClass                string
	gateways                    []Binding
}

func (s *settings) readKnative() (*knativeConfig, error) {
	domains, domainErr := s.configMap("config-domain")
	network, networkErr := s.configMap("config-network")
	istio, istioErr := s.configMap("config-istio")
	if err := cmp.Or(domainErr, networkErr, istioErr); err != nil {
		return nil, err
	}
	if domains == nil {
		return nil, errors.New("the input lacks Knative's ConfigMap config-domain")
	}
	config := &knativeConfig{
		domains:        map[string]map[string]string{},
		domainTemplate: cmp.Or(network["domain-template"], network["domainTemplate"], "{{.Name}}.{{.Namespace}}.{{.Domain}}"),
		tagTemplate:    cmp.Or(network["tag-template"], network["tagTemplate"], "{{.Tag}}-{{.Name}}"),
		ingressClass:   cmp.Or(network["ingress-class"], network["ingress.class"]),
		gateways:       knativeGateways(istio),
	}
	for _, domain := range slices.Sorted(maps.Keys(domains)) {
		var rule *node.Node
		if strings.TrimSpace(domains[domain]) != "" {
			var err error
			if rule, err = manifest.ParseText(domains[domain]); err != nil {
				return nil, fmt.Errorf("the key %s of ConfigMap config-domain is not valid: %w", domain, err)
			}
		}
		config.domains[domain] = node.TextMap(rule, "selector")
	}
	return config, nil
}

// knativeGateways returns the external gateways that config-istio names, in its old or its new form.
func knativeGateways(istio map[string]string) []Binding {
	var bindings []Binding
	for _, key := range slices.Sorted(maps.Keys(istio)) {
		if parts := strings.SplitN(key, ".", 3); len(parts) == 3 && parts[0] == "gateway" {
			bindings = append(bindings, Binding{Namespace: parts[1], Name: parts[2]})
		}
	}
	if list, err := manifest.ParseText(cmp.Or(istio["external-gateways"], "[]")); err == nil {
		for _, item := range node.Items(list) {
			bindings = append(bindings, Binding{Namespace: node.Text(item, "namespace"), Name: node.Text(item, "name")})
		}
	}
	if len(bindings) == 0 {
		return []Binding{{Name: "knative-ingress-gateway"}}
	}
	return bindings
}

// domainFor follows Knative: the longest selector that fits wins, and then the first name.
// It returns "" for a service that stays inside the cluster.
func (c *knativeConfig) domainFor(labels map[string]string) string {
	if labels[knativeVisibility] == clusterLocal {
		return ""
	}
	best, longest := "", -1
	for _, domain := range slices.Sorted(maps.Keys(c.domains)) {
		selector, fits := c.domains[domain], true
		for key, value := range selector {
			fits = fits && labels[key] == value
		}
		if fits && len(selector) > longest {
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
		name, err := service.render("tag-template", c.tagTemplate)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	hosts := make([]string, len(names))
	for i, name := range names {
		service.Name = name
		var err error
		if hosts[i], err = service.render("domain-template", c.domainTemplate); err != nil {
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
		return unexposed("its ingress class is " + class)
	}
	return nil
}

const errNoPublicDomain = unexposed("it is cluster-local, or config-domain gives it no public domain")

func (s *settings) knativeAddresses(r *manifest.Resource) (Addresses, error) {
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
	if hosts = append(hosts, s.mappedDomains()[KeyOf(r)]...); len(hosts) == 0 {
		return Addresses{}, errNoPublicDomain
	}
	return newAddresses(hosts, config.gateways)
}

// readMappedDomains returns the hosts that DomainMappings give to each Knative Service.
func (s *settings) readMappedDomains() map[Key][]string {
	hosts := map[Key][]string{}
	for _, set := range inputs(s.pass) {
		for _, mapping := range set.Select(knativeGroup, "DomainMapping") {
			if ref := node.Get(mapping.Root(), "spec", "ref"); strings.HasPrefix(node.Text(ref, "apiVersion"), knativeGroup+"/") {
				key := Key{KnativeService, mapping.Namespace(), node.Text(ref, "name")}
				hosts[key] = append(hosts[key], mapping.Name())
			}
		}
	}
	return hosts
}
