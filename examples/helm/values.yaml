host: shop.example.com
