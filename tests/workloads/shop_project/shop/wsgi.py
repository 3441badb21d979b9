from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path

from shop import views

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="none",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["shop.views.timing_middleware", "django.middleware.common.CommonMiddleware"],
)
urlpatterns = [
    path("refresh", views.refresh),
    path("checkout", views.checkout),
    path("listing", views.Listing.as_view()),
    path("health", views.health),
]
application = get_wsgi_application()
