package lua

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// NewestMinor is the last Istio minor whose Lua API is recorded here.
const NewestMinor istio.Minor = 32

// class is a type of object that Envoy hands to a script.
type class string

const (
	handle               class = "handle"
	headers              class = "headers"
	buffer               class = "buffer"
	metadata             class = "metadata"
	streamInfo           class = "streamInfo"
	connectionStreamInfo class = "connectionStreamInfo"
	dynamicMetadata      class = "dynamicMetadata"
	connectionMetadata   class = "connectionDynamicMetadata"
	connection           class = "connection"
	ssl                  class = "ssl"
	subject              class = "parsedSubject"
	route                class = "route"
	virtualHost          class = "virtualHost"
	filterState          class = "filterState"
	publicKey            class = "publicKey"
)

const logMethods = "logTrace logDebug logInfo logWarn logErr logCritical"

// additions lists each class's methods under the first Istio minor whose Envoy has them. None has been removed.
// The source of this file's tables is source/extensions/filters/http/lua/{lua_filter,wrappers}.{h,cc} and
// source/extensions/filters/common/lua/wrappers.h of https://github.com/envoyproxy/envoy, at each minor's Envoy release.
var additions = map[class]map[istio.Minor]string{
	handle: {
		4: "headers body bodyChunks trailers metadata httpCall respond streamInfo connection importPublicKey verifySignature " + logMethods,
		8: "base64Escape", 10: "timestamp", 15: "timestampString", 22: "connectionStreamInfo", 25: "setUpstreamOverrideHost",
		26: "clearRouteCache", 27: "filterContext", 28: "route virtualHost", 30: "stats", 32: "base64Decode requestHeaders",
	},
	headers:  {4: "add get remove replace", 12: "getAtIndex getNumValues", 16: "setHttp1ReasonPhrase"},
	buffer:   {4: "length getBytes", 8: "setBytes"},
	metadata: {4: "get"},
	streamInfo: {
		4: "protocol dynamicMetadata", 8: "downstreamSslConnection", 9: "downstreamLocalAddress downstreamDirectRemoteAddress",
		10: "requestedServerName", 20: "downstreamRemoteAddress", 25: "routeName downstreamDirectLocalAddress",
		26: "virtualClusterName", 27: "dynamicTypedMetadata", 28: "filterState", 29: "drainConnectionUponCompletion",
	},
	connectionStreamInfo: {22: "dynamicMetadata", 27: "dynamicTypedMetadata"},
	dynamicMetadata:      {4: "get set"},
	connectionMetadata:   {22: "get"},
	connection:           {4: "ssl"},
	ssl: {
		8: "peerCertificatePresented peerCertificateValidated uriSanLocalCertificate uriSanPeerCertificate dnsSansLocalCertificate " +
			"dnsSansPeerCertificate subjectLocalCertificate subjectPeerCertificate issuerPeerCertificate serialNumberPeerCertificate " +
			"sha256PeerCertificateDigest validFromPeerCertificate expirationPeerCertificate urlEncodedPemEncodedPeerCertificate " +
			"urlEncodedPemEncodedPeerCertificateChain sessionId ciphersuiteId ciphersuiteString tlsVersion",
		24: "oidsPeerCertificate oidsLocalCertificate", 25: "parsedSubjectPeerCertificate",
		30: "sha256PeerCertificateIssuerDigest serialNumberPeerCertificateIssuer",
	},
	subject:     {25: "commonName organizationName"},
	route:       {28: "metadata"},
	virtualHost: {28: "metadata"},
	filterState: {28: "get", 30: "set"},
	publicKey:   {4: "get"},
}

// results gives the class of the object that a method returns.
var results = map[class]map[string]class{
	handle: {
		"headers": headers, "trailers": headers, "body": buffer, "metadata": metadata, "filterContext": metadata,
		"streamInfo": streamInfo, "connectionStreamInfo": connectionStreamInfo, "connection": connection,
		"route": route, "virtualHost": virtualHost, "importPublicKey": publicKey,
	},
	streamInfo:           {"dynamicMetadata": dynamicMetadata, "downstreamSslConnection": ssl, "filterState": filterState},
	connectionStreamInfo: {"dynamicMetadata": connectionMetadata},
	connection:           {"ssl": ssl},
	ssl:                  {"parsedSubjectPeerCertificate": subject},
	route:                {"metadata": metadata},
	virtualHost:          {"metadata": metadata},
}

const resolutionTable = "EnvoyTimestampResolution"

// resolutions gives the first Istio minor with each member of EnvoyTimestampResolution.
var resolutions = map[string]istio.Minor{"MILLISECOND": 10, "MICROSECOND": 15}

// callOptions gives the first Istio minor with each option of httpCall. Envoy raises an error for one that it lacks.
var callOptions = map[string]istio.Minor{
	"timeout_ms": 16, "asynchronous": 16, "trace_sampled": 16, "return_duplicate_headers": 16, "send_xff": 18,
}

// methods gives the first Istio minor with each method of each class.
var methods = func() map[class]map[string]istio.Minor {
	all := map[class]map[string]istio.Minor{}
	for of, added := range additions {
		all[of] = map[string]istio.Minor{}
		for name := range strings.FieldsSeq(logMethods) {
			all[of][name] = istio.LuaLogsOnEveryObject.First()
		}
		for minor, names := range added {
			for name := range strings.FieldsSeq(names) {
				all[of][name] = minor
			}
		}
	}
	return all
}()

// The names that a script finds in Envoy's LuaJIT 2.1, as Envoy 1.39 lists them. The end-to-end tests hold the lists to Envoy.
var (
	standardGlobals = strings.Fields(resolutionTable + ` _G _VERSION assert bit collectgarbage coroutine debug dofile error gcinfo getfenv
		getmetatable io ipairs jit load loadfile loadstring math module newproxy next os package pairs pcall print rawequal rawget
		rawlen rawset require select setfenv setmetatable string table tonumber tostring type unpack xpcall`)

	standardModules = append(strings.Fields("_G debug package jit.opt jit.profile jit.util"), builtInModules...)

	libraries = map[string][]string{
		"string":    strings.Fields("byte char dump find format gmatch gsub len lower match rep reverse sub upper"),
		"table":     strings.Fields("concat foreach foreachi getn insert maxn move pack remove sort unpack"),
		"math":      strings.Fields("abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min modf pi pow rad random randomseed sin sinh sqrt tan tanh"),
		"os":        strings.Fields("clock date difftime execute exit getenv remove rename setlocale time tmpname"),
		"io":        strings.Fields("close flush input lines open output popen read stderr stdin stdout tmpfile type write"),
		"bit":       strings.Fields("arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex"),
		"coroutine": strings.Fields("create isyieldable resume running status wrap yield"),
	}
)

// stringResults lists the methods that return a string, or else nil. The class "" is that of strings.
var stringResults = map[class][]string{
	"":         {"format", "gsub", "lower", "rep", "reverse", "sub", "upper"},
	handle:     {"base64Escape", "timestampString"},
	headers:    {"get", "getAtIndex"},
	buffer:     {"getBytes"},
	streamInfo: {"protocol", "routeName", "requestedServerName", "downstreamLocalAddress", "downstreamRemoteAddress", "downstreamDirectRemoteAddress"},
}

func returnsString(receiver *object, method string) bool {
	return (receiver.class != "" || receiver.primitive == stringType) && slices.Contains(stringResults[receiver.class], method)
}
