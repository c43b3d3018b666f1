// Apigen adds an Istio minor to the API table, or redoes the newest one.
//
//	go run ./internal/tools/apigen -minor 1.32 -istio DIR -pin DIR,DIR -envoy DIR,DIR
//
// It reads source trees and compiles none of them, so any release of go-control-plane will do.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
)

type options struct{ table, minor, istio, pin, proxy string }

func main() {
	var o options
	flag.StringVar(&o.table, "table", "internal/envoy/api.txt", "the table to extend")
	flag.StringVar(&o.minor, "minor", "", "the Istio minor to add")
	flag.StringVar(&o.istio, "istio", "", "the source of istio/istio at the minor's first release")
	flag.StringVar(&o.pin, "pin", "", "go-control-plane's envoy and contrib modules as Istio's go.mod pins them, with a comma between")
	flag.StringVar(&o.proxy, "envoy", "", "the same modules at the release of Envoy in that Istio's proxy")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "apigen:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	if o.minor == "" || o.istio == "" || o.pin == "" || o.proxy == "" {
		return errors.New("-minor, -istio, -pin and -envoy are all required")
	}
	minor, err := istio.ParseMinor(o.minor)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(o.table)
	if err != nil {
		return err
	}
	table, err := envoy.ParseTable(string(text))
	if err != nil {
		return err
	}
	if minor != table.Newest && minor != table.Newest+1 {
		return fmt.Errorf("the table ends at %s, so the next minor is %s", table.Newest, table.Newest+1)
	}
	pin, pinErr := readAPI(strings.Split(o.pin, ","))
	proxy, proxyErr := readAPI(strings.Split(o.proxy, ","))
	imported, istioErr := readImports(o.istio)
	if err := errors.Join(pinErr, proxyErr, istioErr); err != nil {
		return err
	}
	extend(table, minor, pin, proxy, imported)
	return os.WriteFile(o.table, []byte(table.String()), 0o600)
}
