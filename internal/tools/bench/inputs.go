package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const smallServices = 15_000

// The gateway is named, since ten copies of Kubeflow hold ten.
const pipeline = `apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata:
  name: bench
spec:
  steps:
  - kind: EnableIAP
    spec:
      ports: [http2]
      service: {name: istio-ingressgateway, namespace: istio-system}
  - kind: SetResponseHeaders
    spec:
      set: {x-frame-options: DENY}
  - kind: TargetIstio
    spec: {version: "1.26"}
`

const kustomization = `resources: [kubeflow-1.yaml]
patches:
- patch: |
    apiVersion: v1
    kind: Service
    metadata:
      name: istio-ingressgateway
      namespace: istio-system
      annotations:
        cloud.google.com/backend-config: '{"ports":{"http2":"iap-backendconfig"}}'
`

const virtualService = `---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
spec:
  gateways:
  - istio-system/public
  hosts:
  - app-%[1]d.example.com
  http:
  - match:
    - uri:
        prefix: /
    route:
    - destination:
        host: app-%[1]d
        port:
          number: 80
`

func writeInputs(dir, corpus string) error {
	kubeflow, err := os.ReadFile(filepath.Join(corpus, "kubeflow", "kubeflow-v1.10.2-example.yaml"))
	if err != nil {
		return err
	}
	files := map[string][]byte{"pipeline.yaml": []byte(pipeline), "kustomization.yaml": []byte(kustomization), "small.yaml": services(1)}
	for _, times := range []int{1, 10} {
		stream := copies(kubeflow, times)
		files[fmt.Sprintf("kubeflow-%d.yaml", times)] = stream
		files[fmt.Sprintf("services-%d.yaml", times)] = services(times * smallServices)
		if files[fmt.Sprintf("list-%d.yaml", times)], err = resourceList(stream); err != nil {
			return err
		}
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// copies gives each further copy namespaces of its own.
func copies(stream []byte, times int) []byte {
	namespace := regexp.MustCompile(`(?m)^  namespace: \S+$`)
	all := [][]byte{stream}
	for i := 1; i < times; i++ {
		all = append(all, namespace.ReplaceAll(stream, fmt.Appendf(nil, "${0}-%d", i)))
	}
	return bytes.Join(all, []byte("---\n"))
}

func services(count int) []byte {
	var stream []byte
	for i := range count {
		stream = fmt.Appendf(stream, virtualService, i, i/100)
	}
	return stream
}

// resourceList writes the stream with the reader and writer that kpt uses.
func resourceList(stream []byte) ([]byte, error) {
	var list bytes.Buffer
	err := kio.Pipeline{
		Inputs: []kio.Reader{&kio.ByteReader{
			Reader: bytes.NewReader(stream), SetAnnotations: map[string]string{"internal.config.kubernetes.io/path": "kubeflow.yaml"},
		}},
		Outputs: []kio.Writer{kio.ByteWriter{
			Writer: &list, KeepReaderAnnotations: true, FunctionConfig: yaml.MustParse(pipeline),
			WrappingKind: kio.ResourceListKind, WrappingAPIVersion: kio.ResourceListAPIVersion,
		}},
	}.Execute()
	return list.Bytes(), err
}
