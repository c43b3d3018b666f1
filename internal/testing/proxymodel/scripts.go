package proxymodel

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	authz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	luafilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

// authorizer stands in for ext_authz and its server, which takes the cookie for the user's email address.
const authorizer = `function envoy_on_request(h)
  h:logInfo(%s)
  local user = h:headers():get("cookie")
  if user then h:headers():replace("x-auth-request-email", user) end
end`

// script is the Lua that a filter runs on the route, or that stands in for it. It is "" if the filter does nothing.
func (l lookup) script(filter *hcm.HttpFilter) (string, error) {
	if filter.GetTypedConfig() == nil {
		return "", nil
	}
	config, err := filter.GetTypedConfig().UnmarshalNew()
	if err != nil {
		return "", err
	}
	switch config := config.(type) {
	case *luafilter.Lua:
		return l.luaScript(config, l.configs(filter.GetName(), LuaName))
	case *authz.ExtAuthz:
		return authzScript(config, l.configs(filter.GetName(), AuthzName))
	case *jwt.JwtAuthentication:
		return jwtScript(l.configs(filter.GetName(), jwtName))
	}
	return "", nil
}

// mostSpecific decodes the first of the entries, if there is one, and validates it.
func mostSpecific(configs []*anypb.Any, into interface {
	proto.Message
	Validate() error
},
) error {
	if len(configs) == 0 {
		return nil
	}
	if err := configs[0].UnmarshalTo(into); err != nil {
		return err
	}
	return into.Validate()
}

func (l lookup) luaScript(config *luafilter.Lua, configs []*anypb.Any) (string, error) {
	inline, source := config.GetInlineCode(), config.GetDefaultSourceCode() //nolint:staticcheck // Old Envoys have nothing else.
	if l.minor < instanceKeys && (inline == "" || source != nil) {
		return "", errors.New("inline_code is required, and default_source_code does not exist yet")
	}
	if inline != "" && source != nil {
		return "", errors.New("inline_code and default_source_code are both set")
	}
	entry := &luafilter.LuaPerRoute{}
	switch err := mostSpecific(configs, entry); {
	case err != nil || entry.GetDisabled():
		return "", err
	case entry.GetName() == "GLOBAL" && l.minor < instanceKeys:
		return inline, nil
	case entry.GetName() != "":
		return config.GetSourceCodes()[entry.GetName()].GetInlineString(), nil
	case entry.GetSourceCode() != nil:
		return entry.GetSourceCode().GetInlineString(), nil
	}
	return cmp.Or(inline, source.GetInlineString()), nil
}

// authzScript takes "disabled" from the most specific entry, and context extensions from all of them.
func authzScript(config *authz.ExtAuthz, configs []*anypb.Any) (string, error) {
	entry, extensions := &authz.ExtAuthzPerRoute{}, map[string]string{}
	for index := range slices.Backward(configs) {
		if err := mostSpecific(configs[index:], entry); err != nil {
			return "", err
		}
		maps.Copy(extensions, entry.GetCheckSettings().GetContextExtensions())
	}
	if entry.GetDisabled() {
		return "", nil
	}
	return fmt.Sprintf(authorizer, lua.Quote(fmt.Sprint("asked ", config.GetHttpService().GetServerUri().GetCluster(), extensions))), nil
}

func jwtScript(configs []*anypb.Any) (string, error) {
	entry := &jwt.PerRouteConfig{}
	if err := mostSpecific(configs, entry); err != nil || entry.GetDisabled() {
		return "", err
	}
	return fmt.Sprintf("function envoy_on_request(h) h:logInfo(%s) end", lua.Quote("verified "+entry.GetRequirementName())), nil
}
