package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// component is a predictor, transformer or explainer. Each has a host of its own.
type component struct {
	role, name string
	spec       *node.Node
}

// components puts first the one that the service's own host is derived from.
func (c *kserveConfig) components(r *manifest.Resource) []component {
	suffix := c.componentSuffix
	if r.Identity().Group() == kfservingGroup {
		suffix = "-default"
	}
	var components []component
	for _, role := range []string{"transformer", "predictor", "explainer"} {
		spec, name := node.Get(r.Root(), "spec", role), r.Name()
		if role == "predictor" && node.Text(spec, "name") != "" {
			name += "-" + node.Text(spec, "name")
		}
		if role == "predictor" || !node.IsNull(spec) {
			components = append(components, component{role, name + "-" + role + suffix, spec})
		}
	}
	return components
}

func (s *Serving) kserveAddresses(r *manifest.Resource) (Addresses, error) {
	config, err := s.kserve()
	if err != nil {
		return Addresses{}, err
	}
	switch mode := config.modeOf(r); mode {
	case knativeMode:
		knative, err := s.knative()
		if err != nil {
			return Addresses{}, err
		}
		return config.knativeModeAddresses(r, knative)
	case rawMode:
		return config.rawModeAddresses(r)
	case "":
		return Addresses{}, fmt.Errorf("ConfigMap %s names no known defaultDeploymentMode", kserveConfigMap)
	default:
		return Addresses{}, UnexposedError("it runs in " + mode)
	}
}

func (c *kserveConfig) knativeModeAddresses(r *manifest.Resource, knative *knativeConfig) (Addresses, error) {
	if err := knative.checkIngress(valuesOf(r)); err != nil {
		return Addresses{}, err
	}
	var addresses []string
	for i, part := range c.components(r) {
		hosts, err := knative.hosts(part.values(r), part.tags(r))
		if err != nil {
			return Addresses{}, err
		}
		addresses = append(addresses, hosts...)
		if i == 0 && len(hosts) > 0 && !c.DisableIstioVirtualHost {
			host := part.serviceHost(hosts[0])
			addresses = append(addresses, c.withAdditionalDomains(host, knative.domainFor(part.values(r).Labels))...)
		}
	}
	if c.DisableIstioVirtualHost {
		return publicAddresses(addresses, knative.gateways)
	}
	path, err := c.pathAddress(r)
	if err != nil {
		return Addresses{}, err
	}
	return publicAddresses(append(addresses, path...), configured(c.IngressGateway, mesh.IstioGateway))
}

func publicAddresses(addresses []string, via []Parent) (Addresses, error) {
	if len(addresses) == 0 {
		return Addresses{}, UnexposedError("it is cluster-local, or config-domain gives it no public domain")
	}
	return ParseAddresses(addresses, via)
}

// serviceHost follows getServiceHost in KServe's ingress reconciler. That takes any "-default" in the component's host
// for the suffix of old releases, even if it is the namespace.
func (p component) serviceHost(host string) string {
	suffix := "-" + p.role
	if strings.Contains(host, "-default") {
		suffix += "-default"
	}
	return strings.Replace(host, suffix, "", 1)
}

// passedOn is managedKsvcAnnotations in KServe's ksvc_reconciler.go. All other annotations go to the revision template.
var passedOn = []string{"serving.knative.dev/rollout-duration", "serving.knative.openshift.io/enablePassthrough"}

// values are those of the component's Knative Service.
func (p component) values(r *manifest.Resource) templateValues {
	values := valuesOf(r)
	values.Name = p.name
	maps.Copy(values.Annotations, node.TextMap(p.spec, "annotations"))
	maps.DeleteFunc(values.Annotations, func(key, _ string) bool { return !slices.Contains(passedOn, key) })
	maps.Copy(values.Labels, node.TextMap(p.spec, "labels"))
	values.Labels[kserveGroup+"/inferenceservice"], values.Labels["component"] = r.Name(), p.role
	return values
}

func (p component) tags(r *manifest.Resource) []string {
	var tags []string
	const tagRouting = kserveGroup + "/enable-tag-routing"
	if cmp.Or(node.Text(p.spec, "annotations", tagRouting), r.Annotation(tagRouting)) == "true" {
		tags = append(tags, "latest")
	}
	if !node.IsNull(node.Get(p.spec, "canaryTrafficPercent")) {
		tags = append(tags, "prev")
	}
	return tags
}

func (c *kserveConfig) rawModeAddresses(r *manifest.Resource) (Addresses, error) {
	values := valuesOf(r)
	values.IngressDomain = c.IngressDomain
	switch {
	case values.Labels["networking.kserve.io/visibility"] == clusterLocal || c.IngressDomain == clusterDomain:
		return Addresses{}, UnexposedError("it is cluster-local")
	case c.DisableIngressCreation:
		return Addresses{}, errors.New("KServe is set to create no route for it (disableIngressCreation)")
	case !c.EnableGatewayAPI && c.IngressClassName != "" && !strings.Contains(c.IngressClassName, "istio"):
		return Addresses{}, UnexposedError("its ingress class is " + c.IngressClassName)
	}
	var hosts []string
	for _, part := range slices.Insert(c.components(r), 0, component{name: r.Name()}) {
		values.Name = part.name
		host, err := c.domain.render(values)
		if err != nil {
			return Addresses{}, err
		}
		hosts = append(hosts, host)
	}
	if !c.EnableGatewayAPI {
		return ParseAddresses(hosts, nil)
	}
	path, err := c.pathAddress(r)
	if err != nil {
		return Addresses{}, err
	}
	return ParseAddresses(slices.Concat(hosts, c.withAdditionalDomains(hosts[0], c.IngressDomain), path), configured(c.KserveIngressGateway, mesh.KubernetesGateway))
}

func (c *kserveConfig) withAdditionalDomains(host, domain string) []string {
	hosts := []string{host}
	if subdomain, found := strings.CutSuffix(host, domain); found && subdomain != "" {
		for _, additional := range c.AdditionalIngressDomains {
			hosts = append(hosts, subdomain+additional)
		}
	}
	return hosts
}

// pathAddress returns the service's place on the shared host, if there is a pathTemplate.
func (c *kserveConfig) pathAddress(r *manifest.Resource) ([]string, error) {
	if c.path == nil {
		return nil, nil
	}
	path, err := c.path.render(valuesOf(r))
	return []string{c.IngressDomain + path}, cmp.Or(err, ValidatePath(path))
}

// configured returns the Gateway that one of KServe's settings names, if it is set.
func configured(setting string, kind mesh.Kind) []Parent {
	if setting == "" {
		return nil
	}
	p := parseGateway(setting, "")
	p.Kind = kind
	return []Parent{p}
}
