package main

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// optionalExtension matches the packages of the extensions that a build of Envoy has only if it lists them.
// Others are left out, because Envoy's core or another extension may bring them in.
var optionalExtension = regexp.MustCompile(`^envoy\.extensions\.((?:filters\.(?:http|network|listener)|access_loggers|transport_sockets|` +
	`compression\.\w+|http\.(?:stateful_session|injected_credentials|early_header_mutation))\.\w+)\.v3\w*$`)

// inCore lists those among them that every Envoy has.
var inCore = []string{"filters.http.upstream_codec", "transport_sockets.quic", "transport_sockets.tls", "transport_sockets.raw_buffer"}

// ownExtensions gives, for the packages of Istio's own filters, what their targets in the proxy's build are named for.
var ownExtensions = map[string]string{
	"istio.envoy.config.filter.network.tcp_cluster_rewrite.v2alpha1": "tcp_cluster_rewrite",
	"istio.envoy.config.filter.http.alpn.v2alpha1":                   "alpn",
	"istio.envoy.config.filter.http.authn.v2alpha1":                  "http/authn",
	"stats": "istio_stats",
}

var (
	bazelComment = regexp.MustCompile(`(?m)#.*$`)
	ownTarget    = regexp.MustCompile(`"//source/extensions/([^":]+)`)
	bazelEntry   = regexp.MustCompile(`"(envoy\.[\w.]+)"\s*:\s*"//([^":]+)`)
)

// recordUnbuilt records the packages of the API whose extension Istio's proxy is built without.
func recordUnbuilt(t *table.Table, s *sources) error {
	tree, treeErr := s.proxy()
	files, filesErr := s.envoy()
	if err := errors.Join(treeErr, filesErr); err != nil {
		return err
	}
	// Each release lacks some of these files. Without the last, the proxy has Envoy's default extensions.
	read := func(path string) string {
		text, _ := fs.ReadFile(tree, path)
		return bazelComment.ReplaceAllString(string(text), "")
	}
	own, config := read("BUILD")+read("src/envoy/BUILD"), read("bazel/extension_config/extensions_build_config.bzl")
	if own == "" {
		return errors.New("the tree of Istio's proxy has no BUILD file")
	}
	built := builtExtensions(config)
	for _, target := range ownTarget.FindAllStringSubmatch(own, -1) {
		built[strings.ReplaceAll(target[1], "/", ".")] = true
	}
	for name, word := range ownExtensions {
		if !strings.Contains(own, word) && !built["filters.http."+word] {
			t.Add(name, "proxy", "lacks")
		}
	}
	for _, file := range files {
		if parts := optionalExtension.FindStringSubmatch(file.GetPackage()); parts != nil && config != "" && !built[parts[1]] && !slices.Contains(inCore, parts[1]) {
			t.Add(file.GetPackage(), "proxy", "lacks")
		}
	}
	return nil
}

// builtExtensions holds each built extension twice, by its name and by its directory: a package is named for one or the other.
func builtExtensions(config string) map[string]bool {
	assigned := func(variable, end string) string {
		_, value, _ := strings.Cut(config, "\n"+variable+" = ")
		value, _, _ = strings.Cut(value, end)
		return value
	}
	built := map[string]bool{}
	add := func(entries, list string, listed bool) {
		for _, entry := range bazelEntry.FindAllStringSubmatch(entries, -1) {
			if strings.Contains(list, `"`+entry[1]+`"`) == listed {
				built[strings.TrimPrefix(entry[1], "envoy.")] = true
				built[strings.ReplaceAll(strings.TrimPrefix(entry[2], "source/extensions/"), "/", ".")] = true
			}
		}
	}
	config = "\n" + config
	add(assigned("ENVOY_EXTENSIONS", "}"), assigned("ISTIO_DISABLED_EXTENSIONS", "]"), false)
	add(assigned("ENVOY_CONTRIB_EXTENSIONS", "}"), assigned("ISTIO_ENABLED_CONTRIB_EXTENSIONS", "]")+assigned("OPENSSL_INCOMPATIBLE_CONTRIB_EXTENSIONS", "]"), true)
	return built
}
