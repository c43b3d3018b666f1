package kserve

import (
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func TestHeaderScriptUnderLuaJIT(t *testing.T) {
	edgetest.Headers(t, luatest.LuaJIT(harness.Tool(t, "luajit")), setresponseheaders.Definition)
}

func TestRedirectScriptsUnderLuaJIT(t *testing.T) {
	edgetest.Redirects(t, luatest.LuaJIT(harness.Tool(t, "luajit")), rewriteauthredirects.Definition)
}
