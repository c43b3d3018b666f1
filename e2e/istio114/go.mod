module meshpatch.dev/meshpatch/e2e/istio114

go 1.26.0

// The first two are the commits in the go.mod of Istio 1.14.6. Do not upgrade them.
require (
	github.com/cncf/xds/go v0.0.0-20220330162227-eded343319d0
	github.com/envoyproxy/go-control-plane v0.10.2-0.20220428052930-ec95b9f870a8
	google.golang.org/protobuf v1.36.12
	sigs.k8s.io/yaml v1.6.0
)

require (
	github.com/census-instrumentation/opencensus-proto v0.3.0 // indirect
	github.com/envoyproxy/protoc-gen-validate v0.6.7 // indirect
	github.com/golang/protobuf v1.5.2 // indirect
	go.yaml.in/yaml/v2 v2.4.2 // indirect
	google.golang.org/genproto v0.0.0-20220329172620-7be39ac1afc7 // indirect
)
