package generator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	meshconfig "istio.io/api/mesh/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config"
	"istio.io/istio/pkg/util/protomarshal"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/lab/internal/finding"
)

// The first byte of made-up addresses. They are only names in the config: nothing connects to them.
const podRange, serviceRange = 10, 241

// addressOf depends on the name alone, so that a new Service or pod moves no other's address in a diff.
func addressOf(first byte, name string) netip.Addr {
	sum := sha256.Sum256([]byte(name))
	return netip.AddrFrom4([4]byte{first, sum[0], sum[1], sum[2]})
}

func hostOf(namespace, name string) string { return name + "." + namespace + ".svc." + domain }

// addService fills in what the API server would.
func (c *cluster) addService(service *corev1.Service) {
	host, spec := hostOf(service.Namespace, service.Name), &service.Spec
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	if spec.ClusterIP == "" && spec.Type != corev1.ServiceTypeExternalName {
		spec.ClusterIP = addressOf(serviceRange, host).String()
	}
	if address, err := netip.ParseAddr(spec.ClusterIP); err == nil {
		c.deployment.Addresses[host], spec.ClusterIPs = address, []string{spec.ClusterIP}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		port.TargetPort = cmp.Or(port.TargetPort, intstr.FromInt32(port.Port))
	}
	c.services[host], c.objects = service, append(c.objects, service)
}

// addGenerated adds a Service that istioctl or istiod creates, unless the input has one of its name. It may be nil.
func (c *cluster) addGenerated(service *corev1.Service) {
	if service != nil && c.services[hostOf(service.Namespace, service.Name)] == nil {
		service.CreationTimestamp = metav1.NewTime(created)
		delete(service.Labels, install.RevisionLabel)
		c.addService(service)
	}
}

// deployService returns the Service of that name, and creates it unless the input has it.
func (c *cluster) deployService(namespace, name string, selector map[string]string, ports []gateway.Port) *corev1.Service {
	if service := c.services[hostOf(namespace, name)]; service != nil {
		return service
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, CreationTimestamp: metav1.NewTime(created)},
		Spec:       corev1.ServiceSpec{Selector: selector},
	}
	for _, port := range ports {
		service.Spec.Ports = append(service.Spec.Ports,
			corev1.ServicePort{Name: port.Name, Port: int32(port.Number), TargetPort: intstr.FromInt32(int32(port.PodPort))})
	}
	c.addService(service)
	return service
}

// wanted holds the protocol of each port of each host that the input sends traffic to.
type wanted map[string]map[int]string

func (w wanted) add(host string, port int, protocol string) {
	if w[host] == nil {
		w[host] = map[int]string{}
	}
	if w[host][port] == "" || protocol == "grpc" {
		w[host][port] = protocol
	}
}

var (
	serviceHost = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc\.cluster\.local$`)
	// An EnvoyFilter names the cluster of a gRPC service in cluster_name.
	clusterName = regexp.MustCompile(`(cluster_?[nN]ame":\s*")?outbound\|(\d+)\|[^|]*\|([a-z0-9.-]+)`)
)

// assumeServices creates those that the input sends traffic to but does not hold, as it is seldom a whole cluster.
func (c *cluster) assumeServices() {
	hosts := c.destinations()
	for _, each := range c.configs {
		if entry, ok := each.Spec.(*networking.ServiceEntry); ok {
			for _, host := range entry.GetHosts() {
				delete(hosts, host)
			}
		}
	}
	var assumed []string
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		parts := serviceHost.FindStringSubmatch(host)
		if parts == nil || c.services[host] != nil {
			continue
		}
		if protocol, unstated := hosts[host][0]; unstated {
			// With several ports, Istio takes that of the listener.
			if delete(hosts[host], 0); len(hosts[host]) == 0 || !slices.Contains(slices.Collect(maps.Values(hosts[host])), protocol) {
				hosts.add(host, 80, protocol)
			}
		}
		var ports []gateway.Port
		for _, number := range slices.Sorted(maps.Keys(hosts[host])) {
			ports = append(ports, gateway.Port{Name: fmt.Sprint(hosts[host][number], "-", number), Number: number})
		}
		c.deployService(parts[2], parts[1], nil, ports)
		c.deployment.AssumedHosts = append(c.deployment.AssumedHosts, host)
		assumed = append(assumed, parts[2]+"/"+parts[1])
	}
	if assumed != nil {
		c.standIn("These Services are not in the input, and are assumed to exist: %s.", finding.Some(assumed))
	}
}

func (c *cluster) destinations() wanted {
	hosts := wanted{}
	for _, each := range c.configs {
		switch spec := each.Spec.(type) {
		case *networking.VirtualService:
			hosts.addVirtualService(each.Meta, spec)
		case *networking.EnvoyFilter:
			text, _ := protomarshal.ToJSON(spec) // it was read from JSON
			for _, found := range clusterName.FindAllStringSubmatch(text, -1) {
				port, _ := strconv.Atoi(found[2]) // too many digits give 0, which stands for no port
				hosts.add(found[3], port, map[bool]string{true: "http", false: "grpc"}[found[1] == ""])
			}
		}
	}
	for _, object := range c.objects {
		switch route := object.(type) {
		case *gatewayv1.HTTPRoute:
			for _, rule := range route.Spec.Rules {
				for _, ref := range rule.BackendRefs {
					hosts.addBackend(route.Namespace, ref.BackendObjectReference, "http")
				}
			}
		case *gatewayv1.TLSRoute:
			for _, rule := range route.Spec.Rules {
				for _, ref := range rule.BackendRefs {
					hosts.addBackend(route.Namespace, ref.BackendObjectReference, "tls")
				}
			}
		case *gatewayv1.TCPRoute:
			for _, rule := range route.Spec.Rules {
				for _, ref := range rule.BackendRefs {
					hosts.addBackend(route.Namespace, ref.BackendObjectReference, "tcp")
				}
			}
		case *gatewayv1.GRPCRoute:
			for _, rule := range route.Spec.Rules {
				for _, ref := range rule.BackendRefs {
					hosts.addBackend(route.Namespace, ref.BackendObjectReference, "grpc")
				}
			}
		}
	}
	var providers []*meshconfig.MeshConfig_ExtensionProvider
	for _, d := range c.istiods {
		providers = append(providers, d.meshConfig.GetExtensionProviders()...)
	}
	for _, provider := range providers {
		// A provider's service may start with "namespace/".
		host := func(service string) string { return service[strings.Index(service, "/")+1:] }
		if server := provider.GetEnvoyExtAuthzHttp(); server != nil {
			hosts.add(host(server.GetService()), int(server.GetPort()), "http")
		}
		if server := provider.GetEnvoyExtAuthzGrpc(); server != nil {
			hosts.add(host(server.GetService()), int(server.GetPort()), "grpc")
		}
	}
	return hosts
}

func (w wanted) addVirtualService(meta config.Meta, spec *networking.VirtualService) {
	add := func(to *networking.Destination, protocol string) {
		w.add(string(model.ResolveShortnameToFQDN(to.GetHost(), meta)), int(to.GetPort().GetNumber()), protocol)
	}
	for _, route := range spec.GetHttp() {
		for _, target := range route.GetRoute() {
			add(target.GetDestination(), "http")
		}
	}
	for _, route := range spec.GetTls() {
		for _, target := range route.GetRoute() {
			add(target.GetDestination(), "tls")
		}
	}
	for _, route := range spec.GetTcp() {
		for _, target := range route.GetRoute() {
			add(target.GetDestination(), "tcp")
		}
	}
}

func (w wanted) addBackend(namespace string, ref gatewayv1.BackendObjectReference, protocol string) {
	if ref.Kind != nil && *ref.Kind != "Service" || ref.Port == nil {
		return
	}
	if ref.Namespace != nil {
		namespace = string(*ref.Namespace)
	}
	w.add(hostOf(namespace, string(ref.Name)), int(*ref.Port), protocol)
}
