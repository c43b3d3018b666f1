host: staging.example.com
