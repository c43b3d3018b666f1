resources: [../base]
namespace: shop
