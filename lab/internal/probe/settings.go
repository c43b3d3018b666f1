package probe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	luafilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// setting is one value in a piece of config.
type setting struct {
	// path has no list indexes, and field is its last name.
	path, field, value string
	// shows is true if the requests that are made for a change of this setting are sure to show its effect.
	shows bool
	// item stands for the whole list item that it is a part of.
	item uint64
}

// shown is a setting that no field holds, and whose effect requests show.
func shown(name, value string) setting {
	return setting{path: name, field: name, value: value, shows: true}
}

// settings is a piece of config, without what cannot change who gets through or where to.
type settings []setting

func fieldSet(names string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(names) {
		set[name] = true
	}
	return set
}

// ignoredFields are about telemetry, load and time, or are compared apart. A name without a message stands for every field of that name.
var ignoredFields = fieldSet(`
	stat_prefix tracing access_log access_log_options request_id_extension retry_policy hedge_policy hash_policy max_stream_duration
	Route.name Route.match Route.decorator VirtualHost.name VirtualHost.domains VirtualHost.routes VirtualHost.virtual_clusters
	RouteConfiguration.name RouteConfiguration.virtual_hosts RouteConfiguration.validate_clusters
	HttpConnectionManager.http_filters HttpConnectionManager.rds HttpConnectionManager.route_config
	TcpProxy.cluster HttpUri.uri RBAC.shadow_rules_stat_prefix RBAC.rules_stat_prefix PluginConfig.name FilterConfig.is_optional
	CommonTlsContext.tls_certificate_sds_secret_configs`)

// shownFields are those whose effect shows on any request that passes, or on those that variantsFor makes.
var shownFields = fieldSet(`
	request_headers_to_add request_headers_to_remove response_headers_to_add response_headers_to_remove
	Route.redirect Route.direct_response VirtualHost.require_tls VirtualHost.include_request_attempt_count
	RouteAction.cluster RouteAction.weighted_clusters RouteAction.prefix_rewrite RouteAction.host_rewrite_literal
	RouteAction.cluster_not_found_response_code RouteAction.cors CorsPolicy
	ExtAuthz.http_service ExtAuthz.grpc_service ExtAuthz.transport_api_version ExtAuthz.failure_mode_allow ExtAuthz.status_on_error
	ExtAuthz.allowed_headers ExtAuthz.disallowed_headers ExtAuthz.filter_enabled_metadata ExtAuthz.failure_mode_allow_header_add
	ExtAuthzPerRoute.disabled FilterConfig.disabled LuaPerRoute.disabled
	JwtAuthentication.rules JwtProvider.issuer JwtProvider.audiences JwtProvider.from_headers JwtProvider.from_params
	JwtProvider.from_cookies JwtProvider.forward JwtProvider.forward_payload_header JwtProvider.claim_to_headers
	HeaderMutation HttpConnectionManager.early_header_mutation_extensions
	HttpConnectionManager.server_name HttpConnectionManager.server_header_transformation`)

// scriptField holds the outline of a Lua script.
const scriptField = "script"

// defaultAuthTimeout is how long Envoy waits for a gRPC auth server.
const defaultAuthTimeout = 200 * time.Millisecond

func (s setting) isTimeout() bool { return strings.HasSuffix(s.field, "timeout") }

// flattener lists the settings of messages.
type flattener struct {
	found settings
	// filterKeys renames the keys that stand for filters, so that a filter's name does not count.
	filterKeys map[string]string
	// inGuard is true within the config of a filter that may refuse a request.
	inGuard bool
}

var (
	filterPackage = regexp.MustCompile(`^envoy\.extensions\.filters\.(http|network)\.`)
	// forwarder matches the filters that only carry traffic. Their timeouts decide nothing about access.
	forwarder = regexp.MustCompile(`\.(http_connection_manager|router|\w+_proxy)\.`)
)

func settingsOf(m proto.Message) settings { return settingsWith(m, nil) }

func settingsWith(m proto.Message, filterKeys map[string]string) settings {
	f := &flattener{filterKeys: filterKeys}
	if m != nil && m.ProtoReflect().IsValid() {
		f.message(m.ProtoReflect(), "", false)
	}
	return f.found
}

func settingsOfConfigs(byFilter map[string]*anypb.Any) settings {
	return settingsOf(&route.Route{TypedPerFilterConfig: byFilter})
}

func (f *flattener) add(path, value string, shows bool) {
	field := path[strings.LastIndex(path, ".")+1:]
	f.found = append(f.found, setting{path: path, field: field, value: value, shows: shows && field != "regex"})
}

func (f *flattener) message(m protoreflect.Message, path string, shows bool) {
	name := string(m.Descriptor().Name())
	shows = shows || shownFields[name]
	if full := string(m.Descriptor().FullName()); filterPackage.MatchString(full) {
		defer func(outer bool) { f.inGuard = outer }(f.inGuard)
		f.inGuard = !forwarder.MatchString(full)
	}
	switch typed := m.Interface().(type) {
	case *anypb.Any:
		if inner, err := proxyconfig.Unpack(typed); err == nil {
			f.message(inner.ProtoReflect(), path, shows)
			return
		}
	case *luafilter.Lua:
		//nolint:staticcheck // Envoy still reads inline_code.
		source := cmp.Or(typed.GetInlineCode(), sourceText(typed.GetDefaultSourceCode()))
		f.add(path+"."+scriptField, outline(source), false)
	case *extauthz.ExtAuthz:
		if service := typed.GetGrpcService(); service != nil && service.GetTimeout() == nil {
			typed = proto.CloneOf(typed)
			typed.GetGrpcService().Timeout = durationpb.New(defaultAuthTimeout)
			m = typed.ProtoReflect()
		}
	case *durationpb.Duration:
		f.add(path, typed.AsDuration().String(), shows)
		return
	case *core.DataSource:
		if strings.Contains(path, ".source_code") {
			f.add(path+"."+scriptField, outline(sourceText(typed)), false)
			return
		}
	}
	fields, empty := m.Descriptor().Fields(), true
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) {
			continue
		}
		empty = false
		short, full := string(field.Name()), name+"."+string(field.Name())
		isScript := full == "Lua.inline_code" || full == "Lua.default_source_code"
		switch {
		case isScript, ignoredFields[short], ignoredFields[full]:
		case !strings.HasSuffix(short, "timeout"):
			f.field(field, m.Get(field), path+"."+short, shows || shownFields[short] || shownFields[full])
		case f.inGuard:
			// It decides when the filter fails, open or closed, and the stubs answer at once.
			f.field(field, m.Get(field), path+"."+short, false)
		}
	}
	if empty && path != "" {
		f.add(path, "{}", shows)
	}
}

func (f *flattener) field(field protoreflect.FieldDescriptor, value protoreflect.Value, path string, shows bool) {
	switch {
	case field.IsList():
		for i := range value.List().Len() {
			start := len(f.found)
			f.value(field, value.List().Get(i), path, shows)
			f.found[start:].joinAsItem()
		}
	case field.IsMap():
		var keys []protoreflect.MapKey
		value.Map().Range(func(key protoreflect.MapKey, _ protoreflect.Value) bool {
			keys = append(keys, key)
			return true
		})
		label := func(key protoreflect.MapKey) string { return cmp.Or(f.filterKeys[key.String()], key.String()) }
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(label(a), label(b)) })
		for _, key := range keys {
			// istiod notes there which resource a route is from.
			if field.Name() != "filter_metadata" || key.String() != "istio" {
				f.value(field.MapValue(), value.Map().Get(key), path+"["+label(key)+"]", shows)
			}
		}
	default:
		f.value(field, value, path, shows)
	}
}

func (f *flattener) value(field protoreflect.FieldDescriptor, value protoreflect.Value, path string, shows bool) {
	switch field.Kind() {
	case protoreflect.MessageKind:
		f.message(value.Message(), path, shows)
	case protoreflect.BytesKind:
		f.add(path, string(value.Bytes()), shows)
	default:
		f.add(path, value.String(), shows)
	}
}

func sourceText(source *core.DataSource) string {
	return source.GetInlineString() + string(source.GetInlineBytes()) + source.GetFilename()
}

func (s settings) String() string {
	var text strings.Builder
	for _, each := range s {
		fmt.Fprintf(&text, "%s=%q\n", each.path, each.value)
	}
	return text.String()
}

// joinAsItem ties the settings to each other, whatever the order of the lists among them.
func (s settings) joinAsItem() {
	var item uint64
	for _, each := range s {
		item += hashOf(fmt.Sprint(each))
	}
	for i := range s {
		s[i].item = item
	}
}

// without returns the settings that the others lack.
func (s settings) without(others settings) settings {
	return lists.Surplus(s, others, func(each setting) setting {
		each.item = 0
		return each
	})
}

// changedSettings returns those that only one of the two has. Failing that, it returns the list items that have traded values,
// such as the weights of two clusters, and then those in another order where requests can tell whether that matters.
func changedSettings(a, b settings) settings {
	if changed := append(a.without(b), b.without(a)...); len(changed) > 0 {
		return changed
	}
	whole := func(each setting) setting { return each }
	if traded := append(lists.Surplus(a, b, whole), lists.Surplus(b, a, whole)...); len(traded) > 0 {
		return traded
	}
	var moved settings
	for i, each := range a {
		if each != b[i] && (each.shows || each.isTimeout()) {
			moved = append(moved, each)
		}
	}
	return moved
}

// hidden names a setting whose effect no request is sure to show, or gives "".
func (s settings) hidden() string {
	for _, each := range s {
		if !each.shows {
			return strings.TrimPrefix(each.path, ".")
		}
	}
	return ""
}

var (
	headerSetting = regexp.MustCompile(`header.*\.(key|exact|prefix|suffix|name|header_name)$|_to_remove$|\.remove$|_header$|\.header_name$`)
	framing       = fieldSet("host content-length transfer-encoding connection upgrade te keep-alive expect")
)

func isPlainHeader(name string) bool { return httpguts.ValidHeaderFieldName(name) && !framing[name] }

// headers lists those that the settings name. A client may forge them, and a server may send them.
func (s settings) headers() []string {
	var names []string
	for _, each := range s {
		if !headerSetting.MatchString(each.path) {
			continue
		}
		name := map[string]string{"prefix": each.value + anyWord, "suffix": anyWord + each.value}[each.field]
		name = strings.ToLower(cmp.Or(name, each.value))
		if isPlainHeader(name) && !strings.HasPrefix(name, labHeaders) {
			names = addSome(names, name)
		}
	}
	return names
}

// allHeaders adds those that scripts read or write.
func (s settings) allHeaders() []string {
	names := s.headers()
	for _, script := range scriptsIn(s) {
		for _, name := range script.headers {
			if isPlainHeader(name) {
				names = addSome(names, name)
			}
		}
	}
	return names
}

// words lists the values, by which the source of a change is found.
func (s settings) words() []string {
	var words []string
	for _, each := range s {
		if each.field != scriptField {
			words = append(words, each.value, each.field)
		}
	}
	return words
}
