// Command istio114 judges EnvoyFilters by the go-control-plane commit that Istio 1.14 was built with.
// It reads a JSON object of named YAML streams, and prints one with the faults of each.
//
// It is a module of its own because one program can link only one go-control-plane.
package main

import (
	"encoding/json"
	"log"
	"os"

	"meshpatch.dev/meshpatch/e2e/istio114/strict"
)

func main() {
	var streams map[string]string
	if err := json.NewDecoder(os.Stdin).Decode(&streams); err != nil {
		log.Fatal(err)
	}
	faults := map[string][]string{}
	for name, stream := range streams {
		faults[name] = strict.Faults(stream, "1.14.6")
	}
	if err := json.NewEncoder(os.Stdout).Encode(faults); err != nil {
		log.Fatal(err)
	}
}
