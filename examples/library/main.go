// Command library shows meshpatch inside another Go program. It adds a response header
// to the routes on stdin.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/functions"
)

const config = `
apiVersion: meshpatch.dev/v1alpha1
kind: SetResponseHeaders
metadata:
  name: no-frames
spec:
  set:
    x-frame-options: DENY
`

func patch(items []*yaml.RNode) ([]*yaml.RNode, error) {
	list := framework.ResourceList{Items: items, FunctionConfig: yaml.MustParse(config)}
	if err := functions.Processor().Process(&list); err != nil {
		return nil, err
	}
	for _, result := range list.Results {
		fmt.Fprintln(os.Stderr, result)
	}
	return list.Items, nil
}

func main() {
	stream := &kio.ByteReadWriter{Reader: os.Stdin, Writer: os.Stdout}
	pipeline := kio.Pipeline{
		Inputs:  []kio.Reader{stream},
		Filters: []kio.Filter{kio.FilterFunc(patch)},
		Outputs: []kio.Writer{stream},
	}
	if err := pipeline.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
