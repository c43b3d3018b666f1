package route

import (
	"cmp"
	"errors"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	kserveConfigMap = "inferenceservice-config"
	knativeMode     = "Knative"
	rawMode         = "Standard"
)

// modes holds the present name of each deployment mode, under every name that it has had.
var modes = map[string]string{
	"Serverless": knativeMode, knativeMode: knativeMode, "RawDeployment": rawMode, rawMode: rawMode, "ModelMesh": "ModelMesh",
}

type kserveIngress struct {
	IngressGateway           string   `json:"ingressGateway"`
	KserveIngressGateway     string   `json:"kserveIngressGateway"`
	EnableGatewayAPI         bool     `json:"enableGatewayApi"`
	IngressClassName         string   `json:"ingressClassName"`
	IngressDomain            string   `json:"ingressDomain"`
	AdditionalIngressDomains []string `json:"additionalIngressDomains"`
	DomainTemplate           string   `json:"domainTemplate"`
	PathTemplate             string   `json:"pathTemplate"`
	DisableIstioVirtualHost  bool     `json:"disableIstioVirtualHost"`
	DisableIngressCreation   bool     `json:"disableIngressCreation"`
}

type kserveDeploy struct {
	DefaultDeploymentMode string `json:"defaultDeploymentMode"`
}

// kserveConfig is what decides the hosts and paths of an InferenceService.
type kserveConfig struct {
	kserveIngress
	kserveDeploy
	// componentSuffix is "-default" up to KServe 0.10.
	componentSuffix string
	// path is nil if there is no pathTemplate.
	domain, path *addressTemplate
}

var oldController = lazy.NewRegexp(`kserve-controller:v0\.(\d|10)\.`)

func (s *Serving) readKServe() (*kserveConfig, error) {
	data, err := s.configMap(kserveConfigMap)
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, errors.New("the input lacks KServe's ConfigMap " + kserveConfigMap)
	}
	config := &kserveConfig{}
	if err := cmp.Or(decodeJSON(data, "ingress", &config.kserveIngress), decodeJSON(data, "deploy", &config.kserveDeploy)); err != nil {
		return nil, err
	}
	config.IngressDomain = cmp.Or(config.IngressDomain, "example.com")
	config.domain = newTemplate("domainTemplate", cmp.Or(config.DomainTemplate, "{{ .Name }}-{{ .Namespace }}.{{ .IngressDomain }}"))
	if config.PathTemplate != "" {
		config.path = newTemplate("pathTemplate", config.PathTemplate)
	}
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		for _, r := range s.mesh.Named(mesh.Kind{Group: "apps", Name: kind}, "", "kserve-controller-manager") {
			for _, container := range node.Items(r.Root(), "spec", "template", "spec", "containers") {
				if oldController().MatchString(node.Text(container, "image")) {
					config.componentSuffix = "-default"
				}
			}
		}
	}
	return config, nil
}

// modeOf returns "" if nothing says which mode the service is in.
func (c *kserveConfig) modeOf(r *manifest.Resource) string {
	if r.Identity().Group() == kfservingGroup {
		return knativeMode
	}
	return cmp.Or(modes[node.Text(r.Root(), "status", "deploymentMode")],
		modes[r.Annotation(kserveGroup+"/deploymentMode")], modes[c.DefaultDeploymentMode])
}
